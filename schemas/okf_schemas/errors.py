"""The errors that both sides raise, and the report for a fault in a single file."""

import msgspec


class OkfError(Exception):
    """A failure with a stable `code` for programs and a message that says what to change.

    `retry_after` is how many seconds the server that refused asked to be left alone.
    """

    def __init__(self, code: str, detail: str, retry_after: float = 0) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail
        self.retry_after = retry_after

    def __str__(self) -> str:
        return self.detail


class LimitError(OkfError):
    """A snapshot holds more bytes or documents than the limits allow."""


class SettingError(ValueError):
    """A setting is wrong. The message names it and the fix, and never holds a secret."""


class MissingExtraError(ImportError):
    """A feature needs libraries that the base install leaves out."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f'{feature} needs the "{extra}" extra. Install okf-sync again with it: '
            f'in a clone, pip install ".[{extra}]"; from Git, '
            f'pip install "okf-sync[{extra}] @ git+<repository URL>".'
        )


class Problem(msgspec.Struct, frozen=True):
    """Something wrong with one file. It never stops the other files from loading."""

    path: str
    code: str
    message: str
    fix: str
    line: int = 1
