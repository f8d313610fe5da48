"""Tokens that come from a variable or from a file that may be replaced while we run."""

import re
from dataclasses import dataclass, field
from pathlib import Path

from okf_schemas.errors import SettingError

_SEPARATOR = re.compile(r"[,\r\n]")
_HEADER_SAFE = re.compile(r"[!-~]+")


@dataclass(frozen=True)
class Secret:
    """`name` is the setting to blame in errors. The value never shows in a repr or an error."""

    name: str
    value: str | None = field(default=None, repr=False)
    file: Path | None = None

    def read(self) -> str:
        """The one token. A file is read again at each call, so rotation needs no restart."""
        return self._checked(self._text().strip())

    def read_all(self) -> tuple[str, ...]:
        """Every token of a list separated by commas or lines. It may be empty."""
        tokens = (token.strip() for token in _SEPARATOR.split(self._text()))
        return tuple(self._checked(token) for token in tokens if token)

    def _text(self) -> str:
        if self.file is None:
            return self.value or ""
        # The path is left out of errors too: a token pasted into the wrong variable would be it.
        try:
            return self.file.read_text(encoding="utf-8-sig")
        except OSError as error:
            raise SettingError(
                f"{self.name}: the file cannot be read ({error.strerror}). "
                "Check its path and permissions."
            ) from None
        except UnicodeDecodeError:
            raise SettingError(f"{self.name}: the file is not UTF-8. Save it as UTF-8.") from None

    def _checked(self, token: str) -> str:
        # HTTP libraries quote a header that they refuse, which would put the token in a log.
        if not _HEADER_SAFE.fullmatch(token):
            fault = "has a space, a line break or a non-ASCII character" if token else "is empty"
            raise SettingError(f"{self.name}: the token {fault}. Give the token alone.")
        return token
