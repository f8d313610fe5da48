"""Words that the bundle has in another language or spelling."""

import re
from functools import cache
from importlib.resources import files

import pytest
from hypothesis import given
from hypothesis import strategies as st

from okf_client.search.text.hangul import as_hangul_keys, as_latin_keys
from okf_client.search.text.sounds import likeness
from tests.support.files import found, page
from tests.support.knowledge import knowing

ENGLISH = {
    "lunch.md": page("Canteen", "Soup is served on Mondays, in the east wing."),
    "parking.md": page("Parking", "Bicycles go behind the gate. Cars need a sticker."),
}
KOREAN = {
    "점심.md": page("구내식당", "월요일에는 국이 나온다. 식당은 동관에 있다."),
    "주차.md": page("주차 안내", "자전거는 정문 뒤에 세운다. 차량에는 스티커를 붙인다."),
}


def among(others, body):
    return knowing({**others, "wanted.md": page("-", body)})


@pytest.mark.parametrize(
    ("query", "body"),
    [
        ("쿠버네티스 업그레이드는?", "Kubernetes is upgraded each quarter."),
        ("그라파나 어디서 봐?", "Grafana runs on the ops host."),
        ("프로메테우스", "Prometheus scrapes each node."),
        ("젠킨스가 멈췄어요", "Restart Jenkins from the console."),
        ("인증서가 만료되면?", "An expired certificate is renewed by the platform team."),
        ("환불은 누가 승인하나요?", "Finance approves each refund."),
        ("비밀번호를 바꾸려면", "Change your password in the portal."),
        ("접근권한", "Access permissions are reviewed yearly."),
    ],
)
def test_a_korean_question_finds_an_english_page(query, body):
    knowledge = among(ENGLISH, body)
    assert knowledge.search(query)[0].id == "wanted"
    assert "translation" in knowledge.search(query)[0].reasons
    assert body in knowledge.context(query)


@pytest.mark.parametrize(
    ("query", "body"),
    [
        ("who restarts grafana?", "그라파나는 운영팀이 재시작한다."),
        ("terraform", "테라폼 상태는 버킷에 둔다."),
        ("how do I request annual leave?", "연차는 인사 포털에서 신청한다."),
        ("refund approval", "환불은 재무팀이 승인한다."),
    ],
)
def test_an_english_question_finds_a_korean_page(query, body):
    assert found(among(KOREAN, body), query)[0] == "wanted"


def test_a_page_teaches_a_pair_to_the_whole_bundle():
    pages = {**ENGLISH, "wanted.md": page("Notes", "The walrus feeds at dawn.")}
    assert found(knowing(pages), "바다코끼리") == []
    pages["용어.md"] = page("용어", "이 문서는 바다코끼리(walrus)를 다룬다.")
    assert "wanted" in found(knowing(pages), "바다코끼리")


def test_a_page_with_the_typed_word_comes_before_one_with_its_translation():
    pages = {
        "ko.md": page("안내", "환불 규정을 따른다."),
        "en.md": page("Guide", "Follow the refund rules."),
    }
    assert found(knowing(pages), "환불") == ["ko", "en"]
    assert found(knowing(pages), "refund") == ["en", "ko"]


def test_a_word_that_cannot_match_does_not_lower_the_confidence():
    knowledge = among(ENGLISH, "Kubernetes is upgraded each quarter.")
    (alone,), (padded,) = map(knowledge.search, ["Kubernetes", "Kubernetes 쀍쒧 뷁뚫"])
    assert padded.confidence == pytest.approx(alone.confidence)


@pytest.mark.parametrize("message", ["오늘 너무 피곤하다", "주말에 영화 볼까?", "배고파 죽겠어"])
def test_chat_in_the_other_language_gets_nothing(message):
    assert among(ENGLISH, "Kubernetes is upgraded each quarter.").context(message) == ""


@pytest.mark.parametrize(
    ("query", "body"),
    [
        *(
            (f"{noun}{particle} 언제야?", f"{noun} 안내를 보낸다.")
            for noun in ("분기", "주기", "납기", "단말기")
            for particle in "는가"
        ),
        ("납기", "납기는 계약서에 적는다."),
        ("부도", "거래처부도 때의 절차"),
        ("kuberentes", "Kubernetes is upgraded each quarter."),
        ("grafanna", "Grafana runs on the ops host."),
        ("promethus", "Prometheus scrapes each node."),
        ("결젱 취소", "결제 내역은 재무팀이 본다."),
        ("컨텐츠", "콘텐츠 검수는 금요일에 한다."),
        ("워크샵", "워크숍은 봄에 연다."),
        ("ghksqnf", "환불은 재무팀이 승인한다."),
        ("ㅎㄱㅁㄹ뭄", "Grafana runs on the ops host."),
        ("1.22.4", "We run v1.22.4 now."),
        ("v1.22.4", "We run 1.22.4 now."),
        ("1250000", "The cap is 1,250,000 won."),
        ("1,250,000", "The cap is 1250000 won."),
        ("PDB", "Our PDBs allow one loss."),
        ("pdbs", "Our PDB allows one loss."),
        ("datadog", "Data Dog has the traces."),
        ("data dog", "Datadog has the traces."),
        ("temp", r"Look in D:\Builds\temp\out first."),
        ("why avoid NOT IN?", "Never write `not in` with nulls."),
        ("`is not`", "Write IS NOT for nulls."),
        ("what does ?? do", "The `??` operator gives a fallback."),
    ],
)
def test_another_spelling_is_found(query, body):
    assert found(among(ENGLISH | KOREAN, body), query)[0] == "wanted"


@pytest.mark.parametrize(
    ("query", "body"),
    [
        ("summit", "Submit the form."),
        ("ERR_4013", "ERR_4012 means a full disk."),
        ("90211", "Reply 90210 means a lost card."),
        ("getUsre", "Call getuser first."),
        ("배상", "배송 기간은 이틀이다."),
    ],
)
def test_real_words_numbers_and_identifiers_are_not_corrected(query, body):
    hits = among(ENGLISH | KOREAN, body).search(query)
    assert not any("correction" in hit.reasons for hit in hits)


def test_a_word_that_the_bundle_has_is_not_corrected():
    pages = {"a.md": page("A", "Terraform holds state."), "b.md": page("B", "Terrafrom is a pet.")}
    assert found(knowing(pages), "terrafrom") == ["b"]


def test_explain_shows_the_form_as_the_page_spells_it():
    knowledge = among(ENGLISH, "Kubernetes is upgraded each quarter by Terraform.")
    explanation = knowledge.explain("쿠버네티스 terrafrom", "wanted")
    assert explanation.other_forms == (
        "쿠버네티스 → Kubernetes (translation)",
        "terrafrom → Terraform (correction)",
    )
    assert (explanation.shared_words, explanation.missing_words) == (
        ("쿠버네티스", "terrafrom"),
        (),
    )


def test_a_word_is_forgotten_with_its_last_page(shelf):
    before = shelf(
        {"a": page("A", "Terraform holds state."), "b": page("B", "Terrafrom is a pet.")}
    )
    after = shelf({"a": page("A", "Terraform holds state.")}, before)
    assert "terrafrom" in before.index.vocabulary.stems
    assert "terrafrom" not in after.index.vocabulary.stems
    assert after.ids("terrafrom") == ["a"]


@given(
    st.text(st.characters(min_codepoint=ord("가"), max_codepoint=ord("힣")), min_size=1, max_size=8)
)
def test_any_hangul_survives_both_keyboard_modes(word):
    assert as_hangul_keys(as_latin_keys(word)) == word


def test_each_line_of_the_glossary_is_a_comment_a_field_or_a_sense():
    lines = files("okf_client.search.text").joinpath("glossary.txt").read_text("utf-8").splitlines()
    form = re.compile(r"|//.*|# .+|[^=]*[가-힣][^=]* = [^=가-힣]+")
    assert [line for line in lines if not form.fullmatch(line)] == []


@pytest.mark.parametrize(
    ("query", "body"),
    [("아젠다", "The agenda is sent a day ahead."), ("agenda", "아젠다는 하루 전에 보낸다.")],
)
def test_a_listed_noun_that_ends_like_a_verb_is_translated(query, body):
    hit = among(ENGLISH if body.isascii() else KOREAN, body).search(query)[0]
    assert (hit.id, hit.reasons) == ("wanted", ("translation",))


def test_a_taught_noun_that_ends_like_a_verb_is_translated():
    knowledge = knowing(
        {
            **KOREAN,
            "terms.md": page("용어", "사내 도구 누리바다(ocean)를 소개한다."),
            "wanted.md": page("-", "Ocean keeps the build artifacts."),
        }
    )
    assert "wanted" in [hit.id for hit in knowledge.search("누리바다")]


@pytest.mark.parametrize("control", ["\x00", "\x01", "\x1b", "\x7f"])
def test_a_control_character_does_not_hide_the_word_after_it(control):
    assert [hit.id for hit in knowing(ENGLISH).search(f"{control}bicycles")] == ["parking"]


@given(st.text("abc", max_size=9), st.text("abc", max_size=9))
def test_likeness_is_the_share_of_the_longest_common_subsequence(one, other):
    @cache
    def longest(left, right):
        if not (left and right):
            return 0
        if left[0] == right[0]:
            return 1 + longest(left[1:], right[1:])
        return max(longest(left[1:], right), longest(left, right[1:]))

    assert likeness(one, other) == 2 * longest(one, other) / (len(one + other) or 1)
