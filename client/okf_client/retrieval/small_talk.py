"""Recognises a message that is only a greeting, thanks or an acknowledgement."""

import re
import unicodedata

_MAX_CHARS = 200

# One of these must be there. 감사 alone is not: it also means an audit.
_COURTESY = re.compile(
    r"\b(?:h+i+|hiya|hey+|hel+o+|howdy|yo|greetings|thanks?|thanx|thx|ty|cheers|appreciated?|bye"
    r"|goodbye|sorry|ok|okay|yes|yeah|yep|yup|nope|sure|cool|great|nice|awesome|perfect|excellent"
    r"|alright|understood|lol|(?:ha){2,}|hm+|wow|oops|good|welcome|never ?mind|got it|i see"
    r"|no (?:problem|worries)|makes sense|take care|see (?:you|ya)|talk (?:to you )?(?:later|soon)"
    r"|how are (?:you|things)|how(?: is|.?s) (?:it going|your day)|what(?: is|.?s) up|are you there"
    r"|that (?:helps|helped|works|worked)|well done|will do"
    r"|안녕\w*|안뇽|하이|헬로|반[가갑]\w+|고[마맙]\w+|감사(?:합|해요|드[려립]|했습)\w*|땡큐|죄송\w*"
    r"|미안\w*|수고\w*|고생(?:하|했|많|\s많)\w*|알[겠았]\w+|괜찮\w+|좋(?:아|아요|네|네요|습니다|은)"
    r"|[네넵넹예응]+|아니[요오]?|아뇨|그래요?|맞[아네습]\w*|오케이|잘\s?(?:지내|지냈|자|가|있어|부탁)\w{0,3}"
    r"|처음\s뵙\w+|또\s[봐뵙]\w*|도움이?\s?(?:많이\s)?[됐되]\w+|[\u1100-\u1112]{2,}"
    r"|[你您]好[吗嗎]?|[谢謝]{2}[你您]?|再[见見]|早上好|好的|こんにちは|こんばんは|おはよう\w*"
    r"|(?:どうも)?ありがとう\w*|さようなら|はい|よろしく\w*)\b"
)
_FILLER = re.compile(
    r"\b(?:lot|bunch|ton|much|many|morning|afternoon|evening|night|day|one|today|tomorrow|weekend"
    r"|everyone|everybody|all|team|folks|guys|friend|mate|bot|assistant|help|helpful|helping|meet"
    r"|later|soon|job|work|sounds|looks|really|now|fine|oh|ah|well|hope|luck|time|answer|quick"
    r"|(?:오늘|내일|아침|하루|저녁|주말|여러분|덕분|답변|설명|도움|다음|모두)[은는도에이]?"
    r"|정말|진짜|너무|많이|아|오|와|보내세요|되세요|계세요|가세요|봐요|만나서|도와\w+|알려\w+|"
    r"아침\w+|많으\w+|많았\w+|하루\w+)\b"
)


def beyond_courtesy(text: str) -> str | None:
    """What is left of a message without its courtesies, or None if it has none."""
    if len(text) > _MAX_CHARS:
        return None
    rest, found = _COURTESY.subn(" ", unicodedata.normalize("NFKC", text).lower())
    return _FILLER.sub(" ", rest) if found else None
