"""Reads a short English or Korean message for signs that it leans on the one before it."""

import re
import unicodedata
from dataclasses import dataclass

from okf_client.retrieval.analysis import Analyzer
from okf_client.retrieval.lexicon import Role
from okf_client.retrieval.small_talk import beyond_courtesy

# Anything longer says enough to be searched by itself.
_SHORT_CHARS = 160
_WORD = re.compile(r"\w+(?:[-./:']\w+)*")


def _any_of(patterns: str) -> str:
    return f"(?:{'|'.join(patterns.split())})"


# Words that steer a conversation, whatever it is about. The search's own stop words come on top.
_STEERING_EN = _any_of(
    """afterward right else another step stage part point item option two three four five six seven
    eight nine ten first second third fourth fifth sixth last final previous former latter
    rest remain follow earlier continu proceed went carry ahead come came explain
    explanation elaborat expand clarif[yi] describ detail exampl instanc sampl specific
    meant summari[sz] summary recap repeat rephras simplif[yi] simpl short brief long often
    plain word term different alternativ instead show said walk list understand done tried
    catch confus wait exact everything stuff bit little case reason necessary required
    already finish translat english korean yet concrete concise precise clear bullet
    sentence paragraph full whole tl dr tldr eli5 stuck unclear easy easi better best
    nutshell context order lost"""
)
_STEERING_KO = _any_of(
    r"""그?다음 그?이?후 그?뒤 그?전 이전 나중 먼저 처음 마지막 나머지 계속 이어 단계 순서 항목 부분
    과정 내용 방식 대안 의미 뜻 말 얘기 설명 자세 상세 구체 간단 간략 요약 정리 예시? 예제
    사례 추가 다시 정확 확실 이해 진행 완료 끝 영어 한국어 한글 표 목록 요점 핵심 결론 전체
    전부 하나 둘 셋 선택지 번째 첫 둘째 셋째 다섯 [첫두세네]번째
    \d{1,2}(?:번째?|단계)"""
)
_KO_ENDING = r"(?:[은는이가을를도로으만의에엔해하한할했히적좀줘요인입야예부까나죠지됐되돼대].*)?"
_STEERING_KO_VERBS = _any_of(
    """그[럼러런래렇리랬] 어[떻떡때째] 알려 보여 가르쳐 말씀 풀어 들[어면] 쉽게 쉬운 짧게 길게 다른
    모르 몰라 해[줘주야요도봐볼] 끝[나났내냈] 걸[려리릴립] 부탁 나서 맞[아나죠] 아니 뭐 뭔"""
)
_EN_ENDING = r"(?:e|e?s|ed|ing|e?r|ly|ally|'\w+)?"
_STEERING = re.compile(
    rf"\d{{1,2}}(?:st|nd|rd|th)?|{_STEERING_EN}{_EN_ENDING}"
    rf"|{_STEERING_KO}{_KO_ENDING}|{_STEERING_KO_VERBS}.*|[더또왜][요죠지]|[두세한번해할]|조금|방법.*"
)
# Sides that any subject has. Asked about alone, they are asked of the subject at hand.
_ASPECT_EN = _any_of(
    """advantage benefit pro con downside drawback disadvantage risk caveat gotcha pitfall
    exception limit limitation restriction condition requirement prerequisite precaution
    cost price fee deadline duration time cause effect impact consequence result outcome
    purpose difference workaround fix fail failure wrong problem issue error skip undo
    command syntax code snippet source link reference doc document documentation owner
    contact responsible charge tip default minimum maximum safe mandatory optional"""
)
_ASPECT_KO = _any_of(
    """장점 단점 장단점 위험 주의 주의사항 주의점 유의 사항 점 예외 제한 제약 조건 요건 준비물 비용
    가격 기한 기간 시간 마감 원인 영향 결과 목적 차이 차이점 해결 해결책 실패 문제 오류 에러
    생략 명령 명령어 코드 출처 근거 링크 문서 담당 담당자 연락처 팁 기본값 최소 최대 필수
    절차"""
)
_ASPECT = re.compile(f"{_ASPECT_EN}{_EN_ENDING}|{_ASPECT_KO}{_KO_ENDING}")
# Words that point at something already said.
_POINTING = re.compile(
    r"(?:it|its|that|this|those|these|them|they|same)(?:'\w+)?"
    r"|[그이저](?:거|것|건|게|걸|중|때|래도|렇게|런).*|거기.*|[그이]|방금|아까|위의?|해당"
)
# A topic is a noun. These tell, without a dictionary, where a word is not one.
_BEFORE_A_NOUN = re.compile(
    r"the|an?|my|our|your|any|some|about|for|of|on|in|at|with|from|is|are|have|many|much|which|what"
    r"|need|want|get|use|\w+'s"
)
_NOT_A_NOUN = re.compile(
    r".+(?:[줘봐돼해까죠면려라져워와히할될아어]|[아어나해라려]요|[는은한]데|는지|[가하보]자)"
    r"|..+야|[a-z]{3,}ly|huh|eh"
)
_CARRYING_ON = re.compile(r"\W*(?:and|but|or|so|then|even)\b(?!.*\babout\b)")
# What makes a polite message a request to go on, as in "ok, next".
_GOING_ON = re.compile(
    r"\b(?:what|why|how|next|then|(?<!no )more|continue|go (?:on|ahead)|explain|show|step|please"
    r"|do it|following|confus\w+|stuck)\b|계속|[더왜]\b|[보여해]\s?(?:줘|줄래|주세요)\b|어떻게|부탁"
)
# The same, in words that count as courtesies themselves.
_ALSO_GOING_ON = re.compile(
    r"^\W*(?:yes|yeah|yep|sure|[네넵예응]|그래)\W*$|다음(?!에)|알려\s?(?:줘|주세요)\b"
)


@dataclass(frozen=True, slots=True)
class Utterance:
    words: frozenset[str]
    """The stems that could name a topic."""
    points_back: bool
    """It has a pronoun, starts with "and", or names nothing, as "which should I pick?" does."""
    generic: bool
    """Its words, such as "cost" or "exceptions", fit any subject."""
    courtesy: bool
    """Thanks, a greeting or an acknowledgement, with nothing asked."""


def read_utterance(text: str) -> Utterance | None:
    """None for a message that is too long to be a follow-up."""
    if len(text) > _SHORT_CHARS:
        return None
    text = unicodedata.normalize("NFC", text).replace("’", "'")
    beyond = beyond_courtesy(text)
    tokens = _WORD.findall(text if beyond is None else beyond)
    # Case is kept, since "IT" is a department.
    pointing = {token for token in tokens if token != "IT" and _POINTING.fullmatch(token.lower())}
    rest = [
        token for token in tokens if not (token in pointing or _STEERING.fullmatch(token.lower()))
    ]
    roles = _roles(rest)
    generic = not _roles([token for token in rest if not _ASPECT.fullmatch(token.lower())])

    if beyond is None:
        courtesy = bool(text.strip()) and not tokens and "?" not in text  # An emoji, say.
    else:
        asks = (
            (tokens and "?" in text)
            or _GOING_ON.search(beyond)
            or _ALSO_GOING_ON.search(text.lower())
        )
        courtesy = not (roles or asks)
    has_noun = any(_is_noun(tokens, index) for index, token in enumerate(tokens) if token in rest)
    points_back = bool(pointing or _CARRYING_ON.match(text.lower())) or not has_noun
    return Utterance(frozenset(roles), points_back, generic, courtesy)


def _roles(tokens: list[str]) -> dict[str, int]:
    found = Analyzer().words_in(" ".join(tokens))
    return {stem: role for stem, role in found if role not in (Role.LIGHT, Role.WHOLE)}


def _is_noun(tokens: list[str], index: int) -> bool:
    token = tokens[index]
    if set(_roles([token]).values()) <= {Role.VERB} or _NOT_A_NOUN.fullmatch(token.lower()):
        return False
    if not (token.isascii() and token.isalpha()) or not token[1:].islower():
        return True  # Another language, an identifier or an acronym.
    if index == 0:
        return not any(word.lower() in ("me", "up", "it") for word in tokens[1:2])
    before = tokens[index - 1]
    is_compound = bool(_roles([before])) and _is_noun(tokens, index - 1)
    return is_compound or not before.isascii() or bool(_BEFORE_A_NOUN.fullmatch(before.lower()))
