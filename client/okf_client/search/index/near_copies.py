"""Tells near-identical documents apart from the rest, by a few bytes for each."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from okf_client.search.index import fields
from okf_client.search.index.postings import Array, Postings

SKETCH_BYTES = 128

_BITS = 1021
_SHARE_THAT_MAY_DIFFER = 0.2
# Past this many differing terms, two sketches look no more alike than chance.
_MOST_DIFFERENCES = 600


class Sketches(NamedTuple):
    """Each term flips one bit, so shared terms cancel out when two sketches are compared.

    This is the odd sketch of Mitzenmacher, Pagh and Pham.
    """

    bits: Array
    tolerances: Array

    def originals(self, numbers: Iterable[int], most: int) -> dict[int, int]:
        """For each document, the first original before it that it copies, or else itself.

        It stops once `most` of them are originals.
        """
        found: dict[int, int] = {}
        seen: list[tuple[int, int, float]] = []
        for number in numbers:
            bits, allowed = int.from_bytes(self.bits.item(number)), self.tolerances.item(number)
            for other, its_bits, its_allowed in seen:
                if (bits ^ its_bits).bit_count() < min(allowed, its_allowed):
                    found[number] = other
                    break
            else:
                found[number] = number
                seen.append((number, bits, allowed))
                if len(seen) == most:
                    break
        return found


def sketch_bits(postings: Postings, documents: int) -> tuple[Array, Array]:
    """Each body's bits and number of terms. Copies often differ in title and folder."""
    in_body = postings.rows["marks"] & fields.COUNT_MASK > 0
    bits = (postings.terms % _BITS).repeat(np.diff(postings.starts))
    numbers = postings.rows["cell"][in_body].astype(np.intp) >> 1
    flips = np.zeros(documents * _BITS, np.uint8)
    np.add.at(flips, numbers * _BITS + bits[in_body], np.uint8(1))
    packed = np.packbits(flips.reshape(documents, _BITS) & 1, axis=1)
    return packed, np.bincount(numbers, minlength=documents)


def tolerance(terms: int) -> float:
    """How many bits differ, on average, between a document and its most distant copy."""
    differences = min(terms * _SHARE_THAT_MAY_DIFFER, _MOST_DIFFERENCES)
    return _BITS / 2 * (1 - math.exp(-2 * differences / _BITS))
