"""Bundles that have both Korean and English pages."""

import pytest

from tests.support.files import found, page
from tests.support.knowledge import knowing

ACTIONS = ["cancel", "restore", "renew", "approve"]
THINGS = ["deploy", "certificate", "contract", "backup", "account", "order"]
ENGLISH = {
    f"{action}-{thing}": (
        f"How we {action} each {thing}",
        f"To {action} the {thing}, ask the {thing} owner. The {THINGS[place - 1]} is not affected.",
    )
    for action in ACTIONS
    for place, thing in enumerate(THINGS)
}
KOREAN = {
    "임대": ("사무실 임대", "임대 기간은 해마다 갱신한다. 서류는 법무팀이 보관한다."),
    "면허": ("운전 면허", "업무 차량을 쓰려면 면허를 갱신해 둔다. 보험은 회사가 든다."),
    "증명": ("재직 증명", "재직 증명은 인사 포털에서 받는다. 공동 인증서가 필요하다."),
    "휴가": ("휴가 안내", "휴가 취소는 전날까지 알린다. 식사 쿠폰은 월말에 준다."),
}


def bundle(*groups):
    return knowing({f"{id_}.md": page(*own) for group in groups for id_, own in group.items()})


@pytest.mark.parametrize(
    ("question", "answer"),
    [("인증서 갱신", "renew-certificate"), ("배포 취소", "cancel-deploy")],
)
def test_korean_pages_with_one_word_each_do_not_hide_the_english_answer(question, answer):
    knowledge = bundle(ENGLISH, KOREAN)
    assert answer in found(knowledge, question)[:2]
    assert ENGLISH[answer][1] in knowledge.context(question)


@pytest.mark.parametrize("action", ["cancel", "renew"])
@pytest.mark.parametrize("thing", ["deploy", "certificate"])
def test_a_few_korean_pages_do_not_take_over_an_english_bundle(action, thing):
    knowledge = bundle(ENGLISH, KOREAN)
    assert found(knowledge, f"{action} {thing}")[0] == f"{action}-{thing}"
    assert found(knowledge, action)[0] in ENGLISH


def test_a_few_english_pages_do_not_take_over_a_korean_bundle():
    knowledge = bundle(KOREAN, {"renew-order": ENGLISH["renew-order"]})
    assert found(knowledge, "면허를 갱신하려면")[0] == "면허"


def test_a_follow_up_stays_with_a_page_in_the_other_language():
    hits = bundle(ENGLISH, KOREAN).search("그건 누가 해요?", history=["배포 취소"])
    assert hits[0].id == "cancel-deploy"


def test_an_exact_title_leads_in_either_language():
    knowledge = bundle(ENGLISH, KOREAN)
    assert found(knowledge, "휴가 안내")[0] == "휴가"
    assert found(knowledge, "How we renew each order")[0] == "renew-order"


def test_a_page_in_the_other_language_gets_the_passage_that_answers():
    paragraphs = [f"Room {n} is in the east wing, and has a window." for n in range(300)]
    paragraphs.insert(200, "An expired certificate is renewed by the platform team.")
    handbook = {"handbook": ("Handbook", "\n\n".join(paragraphs))}
    block = bundle(KOREAN, handbook).context("만료된 인증서 갱신")
    assert "renewed by the platform team" in block


@pytest.mark.parametrize(
    ("question", "hint", "hinted"),
    [
        ("운전 면허 갱신", "restore backup", "restore-backup"),
        ("restore backup", "재직 증명", "증명"),
        ("보험 account", "restore backup", "restore-backup"),
    ],
)
def test_a_hint_in_either_language_adds_its_page_and_takes_none_away(question, hint, hinted):
    knowledge = bundle(ENGLISH, KOREAN)
    alone, both = (knowledge.search(question, limit=100, hints=own) for own in ([], [hint]))
    assert {hit.id for hit in alone} | {hinted} <= {hit.id for hit in both}
    assert f"project/{hinted}" in knowledge.context(question, hints=[hint])
