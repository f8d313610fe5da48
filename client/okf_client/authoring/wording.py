"""Phrases that the reports of `lint` and `eval` share."""


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
