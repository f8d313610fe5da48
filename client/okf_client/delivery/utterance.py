"""Reads a short English or Korean message for signs that it leans on the one before it."""

import re
import unicodedata
from dataclasses import dataclass

from okf_client.retrieval.analysis import content_words

# Anything longer says enough to be searched by itself.
_SHORT_CHARS = 160
_WORD = re.compile(r"\w+(?:'\w+)?")


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


# Words that steer a conversation, whatever it is about.
_STEERING_EN = _any_of(
    """and but so then next after afterward before also else more further other another again
    what why how when where who which step stage part point item option one two three four five
    six seven eight nine ten first second third fourth fifth sixth last final previous former latter
    rest remain follow above earlier continu proceed go went keep carry on ahead happen come came
    explain explanation elaborat expand clarif(?:y|ie) describ detail exampl instanc sampl specific
    mean meant summari[sz] summary recap repeat rephras simplif(?:y|ie) simpl short shorter brief
    long longer much many often plain word term differ different(?:ly)? way alternativ instead
    tell show give say said walk through list take need know want like understand get got make do
    done did try tried work help catch follow lost confus wait sure really exact just still
    anything something everything thing stuff bit little case reason possibl necessary required
    sorry yes yeah yep no nope not hmm+ um+ well now already finish translat english korean"""
)
_STEERING_KO = _any_of(
    """그?다음 그?이?후 그?뒤 그?전 이전 나중 먼저 처음 마지막 나머지 계속 이어 단계 순서 항목 부분
    과정 내용 방법 방식 대안 경우 이유 의미 뜻 말 얘기 설명 자세 상세 구체 간단 간략 요약 정리 예시?
    예제 사례 추가 다시 정확 확실 이해 필요 가능 진행 완료 끝 영어 한국어 한글 무엇 어디 언제 누구
    얼마 몇 것 거 번째 첫 둘째 셋째 [첫두세네]번째 다섯 \\d{1,2}(?:번째?|단계)"""
)
_KO_ENDING = r"(?:[은는이가을를도로으만의에엔해하한할했히적좀줘요인입야예부까나죠지됐되돼].*)?"
_STEERING_KO_VERBS = _any_of(
    """그[럼러런래렇리랬] 근데 어[떻떡때떤] 어째 알려 보여 가르쳐 말씀 풀어 들[어면] 쉽게 쉬운
    짧게 길게 다른 모르 몰라 있[어나을습죠는] 없[어나을습죠는] 해[줘주야요도봐볼]
    하[면죠지나는고] 할[까게] 했 합니 되[나는면죠] 돼 됩니 됐 끝[나났내냈] 걸[려리릴립]
    주[세실시] 부탁 나서 뭐 뭔 뭘 무슨 누가 맞[아나죠] 아니"""
)
_STEERING_KO_ALONE = _any_of(
    """더요? 또요? 좀 왜[요죠지]? 꼭 잘 안 못 줘 줄래 수 다 두 세 네 응 예 건 게 걸 한 번 해 할
    조금 이제 정말 진짜 혹시"""
)
_STEERING = re.compile(
    rf"\d{{1,2}}(?:st|nd|rd|th)?|{_STEERING_EN}(?:e|e?s|ed|ing|e?r|ly|y|ally|'\w+)?"
    rf"|{_STEERING_KO}{_KO_ENDING}|{_STEERING_KO_VERBS}.*|{_STEERING_KO_ALONE}"
)

# Words that point at something already said.
_POINTING = re.compile(
    r"(?:it|its|that|this|those|these|them|they|same)(?:'\w+)?"
    r"|[그이저](?:거|것|건|게|걸|중|때|래도|렇게|런).*|거기.*|[그이]|방금|아까|위의?|해당"
)

_COURTESY_EN = _any_of(
    """thanks? thx ty cheers appreciated? hi hello hey morning afternoon evening bye goodbye night
    ok(?:ay)? alright great good nice cool perfect awesome excellent helpful understood noted"""
)
_COURTESY = re.compile(
    rf"{_COURTESY_EN}|(?:감사(?:합|해|드|했|요)|고[마맙]|땡큐|수고|안녕|반[가갑]|알[겠았]|좋[아네습은]"
    r"|오케이|덕분|해결[됐되했]).*|감사|ㄱㅅ|ㅇㅋ|[ㅋㅎ]+"
)
_ACKNOWLEDGED = re.compile(r"\b(?:got it|makes sense|i see|that'?s all|that (?:helped|worked))\b")
_COURTESY_FILLER = re.compile(
    r"lot|day|very|all|sense|see|sounds?|you'?re|best|도움.*|많이|하루.*|너무|큰"
)
_ASKING = re.compile(
    r"\?|\b(?:what|why|how|next|then|more|continue|go on|explain|show|tell|step)\b"
    r"|다음|계속|알려\s?[줘줄]|(?:설명|요약)해\s?[줘줄]|주세요|어떻게|왜"
)


@dataclass(frozen=True, slots=True)
class Utterance:
    words: frozenset[str]
    """The stems that could name a topic."""
    points_back: bool
    courtesy: bool
    """Thanks, a greeting or an acknowledgement, with nothing asked."""


def read_utterance(text: str) -> Utterance | None:
    """None for a message that is too long to be a follow-up."""
    if len(text) > _SHORT_CHARS:
        return None
    text = unicodedata.normalize("NFC", text).lower().replace("’", "'")
    tokens = _WORD.findall(text)
    polite = any(map(_COURTESY.fullmatch, tokens)) or bool(_ACKNOWLEDGED.search(text))
    ignored = [_STEERING, _POINTING, _COURTESY, *([_COURTESY_FILLER] if polite else [])]
    rest = [token for token in tokens if not any(kind.fullmatch(token) for kind in ignored)]
    words = frozenset(content_words(" ".join(rest)))
    # "Hi, how are you?" asks, but not about the last answer.
    small_talk = bool(re.search(r"\bhow (?:are you|is it going|'s it going)|잘 지내", text))
    closing = polite or (bool(text.strip()) and not tokens)  # Only an emoji, say.
    return Utterance(
        words,
        points_back=any(map(_POINTING.fullmatch, tokens)),
        courtesy=small_talk or (closing and not words and not _ASKING.search(text)),
    )
