"""Copies of one page in version folders, such as `v1/limits` and `v2/limits`."""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeAlias

Version: TypeAlias = tuple[float, ...]

# A bare whole number is not a version: sites number their chapters so.
_FOLDER = re.compile(
    r"(?<![^/])(?:(?:v|ver|version|release)[-_ ]?(\d{1,9}(?:\.\d{1,9})*)|(\d{1,9}(?:\.\d{1,9})+)"
    r"|(\d{1,9})(?=\.x)|latest|current|stable)(?:\.x)?/",
    re.IGNORECASE,
)
_IN_QUERY = re.compile(
    r"(?:(?<![a-z])(?:v|ver\.?|version|release)|버전) ?(\d{1,9}(?:\.\d{1,9})*)"
    r"|(?<![\d.])(\d{1,9}(?:\.\d{1,9})+|\d{1,9}(?=\.x| ?버전))",
    re.IGNORECASE,
)


class Versions:
    def __init__(self, ids: Mapping[int, tuple[str, str]]) -> None:
        """`ids` has the source and id of each document in a version folder, by its number."""
        families: defaultdict[tuple[str, ...], list[tuple[Version, int]]] = defaultdict(list)
        for number, (source, id_) in ids.items():
            if folder := _FOLDER.search(id_):
                name = (source, id_[: folder.start()], id_[folder.end() :])
                families[name].append((_version(folder), number))
        self._family = {
            number: family
            for family in (sorted(members, reverse=True) for members in families.values())
            if len(family) > 1
            for _, number in family
        }

    def __bool__(self) -> bool:
        return bool(self._family)

    def family_of(self, number: int, named: Sequence[Version]) -> tuple[list[int], list[int]]:
        """A page's copies, newest first, and those of them that the `named` versions mean."""
        family = self._family.get(number, ())
        meant = (
            next((copy for version, copy in family if _agree(version, wanted)), None)
            for wanted in named
        )
        return [copy for _, copy in family], [copy for copy in meant if copy is not None]


def is_versioned(id_: str) -> bool:
    return _FOLDER.search(id_) is not None


def versions_named(query: str) -> list[Version]:
    return [*dict.fromkeys(map(_version, _IN_QUERY.finditer(query)))][:8]


def _version(found: re.Match[str]) -> Version:
    return tuple(map(int, found[found.lastindex].split("."))) if found.lastindex else (math.inf,)


def _agree(one: Version, other: Version) -> bool:
    """3.5 agrees with 3 and with 3.5.2."""
    return one[: len(other)] == other[: len(one)]
