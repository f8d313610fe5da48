"""Turns text into words, the same way for documents and queries.

Text is first cut into chunks at spaces and punctuation, which runs at C speed. The slow part,
finding the stems in a chunk, is then needed only once for each distinct chunk.
"""

import re
import threading

from okf_client.search.text.english import English
from okf_client.search.text.hangul import is_hangul
from okf_client.search.text.korean import korean_words
from okf_client.search.text.words import Role, Word
from okf_schemas.okf.unicode import normalized

_LINK_TARGET = re.compile(rb"\]\([^()\s]*+\)")
_THOUSANDS = re.compile(rb",(?<=\d,)(?=\d{3}(?!\d))")
OPERATOR = r"(?:[!=<>&|?*+%^~]|[-:.](?=[-:.>=])){1,2}[!=<>&|?*+%^~:.-]"
# In backticks, an operator and a phrase of stop words such as `not in` are names.
_CODE_WORD = re.compile(rf"`(?:({OPERATOR})|[a-z]{{2,7}}(?: [a-z]{{2,7}}){{0,2}})`")
_OPERATOR_MARK = "\x01"
_INSIDE_WORDS = b"-_./:+#'\x01"
_SPACES = bytes(
    byte if byte > 127 or chr(byte).isalnum() or byte in _INSIDE_WORDS else 32
    for byte in range(256)
)

_HIRAGANA = "\u3041-\u309f"
# Thai, Lao, Burmese, Khmer, katakana and Han.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u30a1-\u30fa\u30fc\u3400-\u9fff\uf900-\ufaff"
    "\U00020000-\U0003ffff"
)
# Indic vowel signs are marks, which `\w` leaves out.
_LETTER = rf"(?:[^\W_가-힣{_HIRAGANA}{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])"
_RUN = re.compile(
    rf"([가-힣]+)|([{_UNSPACED}]+)|([{_HIRAGANA}]+)"
    rf"|({_LETTER}++(?:[-_./:'’]++{_LETTER}++)*+(?:(?<=[A-Za-z])(?:\+\+|#)(?![A-Za-z0-9]))?)"
)
_NOT_IN_NAMES = bytes(b for b in range(128) if not (chr(b).isalnum() or b in b"+#"))


def chunks(text: str) -> list[bytes]:
    text = text.replace(_OPERATOR_MARK, " ")
    if "`" in text:
        text = _CODE_WORD.sub(_as_name, text)
    data = _THOUSANDS.sub(b"", normalized("NFKC", text).encode(errors="replace"))
    if "](" in text:
        data = _LINK_TARGET.sub(b" ", data)
    return data.translate(_SPACES).split()


def _as_name(code: re.Match[str]) -> str:
    return f" {_OPERATOR_MARK}{code[1].encode().hex()} " if code[1] else code[0].upper()


def exact_form(text: str) -> str:
    """What two titles or headings share if they differ only in case, spacing and punctuation."""
    folded = normalized("NFKC", text).lower().encode(errors="replace")
    return (folded.translate(None, _NOT_IN_NAMES) or folded.strip()).decode()


class Analyzer:
    """For one thread at a time."""

    def __init__(self) -> None:
        self.english = English()

    def words(self, chunk: bytes) -> list[Word]:
        chunk = chunk.strip(b"-_./:'")
        text = chunk.decode()
        if text[:1] == _OPERATOR_MARK:
            return [(text[:8], Role.PLAIN)]
        if chunk.isalnum():
            simple = chunk.isalpha() and (chunk.islower() or chunk.istitle())
            return self.english.plain(text) if simple else self.english.compound(text)
        if is_hangul(text):
            return korean_words(text)
        words: list[Word] = []
        for hangul, unspaced, hiragana, spaced in _RUN.findall(text):
            if spaced:
                words += self.english.compound(spaced)
            elif hangul:
                words += korean_words(hangul)
            elif len(unspaced) == 1:
                words.append((unspaced, Role.PLAIN))
            else:
                # Nothing shows where these words end, so every two characters stand for one.
                run, role = (unspaced, Role.PLAIN) if unspaced else (hiragana, Role.LIGHT)
                words += [(run[i : i + 2], role) for i in range(len(run) - 1)]
        return words

    def words_in(self, text: str) -> list[Word]:
        found = chunks(text)
        known = {chunk: self.words(chunk) for chunk in set(found)}
        return [word for chunk in found for word in known[chunk]]

    def plain_words(self, text: str) -> list[Word]:
        """As `words_in`, for a few words that are normalised already and have no markup."""
        return [word for chunk in text.encode().split() for word in self.words(chunk)]


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.analyzer = Analyzer()


_per_thread = _PerThread()


def own_analyzer() -> Analyzer:
    """The calling thread's."""
    return _per_thread.analyzer
