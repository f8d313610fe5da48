"""Turns text into the words that are searched."""

import re
import unicodedata

import Stemmer

_WORD = re.compile(r"[가-힣]+|[^\W_가-힣]+")
_ENDING = re.compile(r"(?<=.)(?:에서|으로|은|는|이|가|을|를|의|에|도|로)$")
_STOP = frozenset(
    re.findall(
        r"\w+",
        "a an and are do how i is it of the then to what next hello hi thanks thank you ok "
        "안녕 안녕하세요 감사합니다 고마워 고마워요 어떻게 하지 그다음 다음",
    )
)


def content_words(text: str) -> list[str]:
    """The stems that carry a topic. There are none in a greeting or in thanks."""
    words = [_ENDING.sub("", w) for w in _WORD.findall(unicodedata.normalize("NFKC", text).lower())]
    return list(Stemmer.Stemmer("english", 0).stemWords([w for w in words if w not in _STOP]))
