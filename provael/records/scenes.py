"""Whether two episodes began in the same scene. Every comparison of scenes asks `same_scene`.

Processors round differently, so one scene can have several hashes. Its values are therefore kept
beside its hash, and compared within a tolerance. With NumPy's AVX-512 off, 7 of reach's 50 scenes
differ in their last bits. With another BLAS kernel, all 24 of a sample of LIBERO's did, by under
1e-14.
"""

import hashlib
import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Self

import numpy as np

from provael.arrays import Floats
from provael.records.packed import Packed

TOLERANCE = 1e-4
"""How far each value of one scene may differ, in its own unit: 0.1 mm, for a position."""
_ROUNDING = 3e-7
"""Scenes with different indexes are taken for one only if they are this close."""
_MOST_VALUES = 1 << 14
"""A larger scene keeps only its hash, since each episode would store it."""
_LARGEST = 1e10
"""So does one with a larger value, which two float32 could not hold to within the tolerance."""
_HASH = re.compile("[0-9a-f]{64}")


class SceneDigest(str):
    """A scene's digest, which carries all else that is known of the scene."""

    __slots__ = ("aliases", "values")
    values: Packed | None
    """Two rows that sum to the scene's values: each as a float32, and what that left over."""
    aliases: Sequence[str]
    """Other digests of this scene, which came without values and were matched by a path."""

    def __new__(
        cls, digest: str, values: Packed | None = None, aliases: Sequence[str] = ()
    ) -> Self:
        self = super().__new__(cls, digest)
        self.values, self.aliases = values, aliases
        return self

    @classmethod
    def of(cls, values: Floats) -> Self:
        """Hash a vector of float64, and keep it to seven decimals."""
        digest, finite = hashlib.sha256(values).hexdigest(), np.isfinite(values)
        if not 0 < len(values) <= _MOST_VALUES or (np.abs(values[finite]) > _LARGEST).any():
            return cls(digest)
        coarse = values.astype(np.float32)
        rest = np.subtract(values, coarse, out=np.zeros_like(values), where=finite)
        return cls(digest, Packed.of([coarse, rest.round(7) + 0.0], len(values)))


def values_of(digest: str | None) -> Packed | None:
    """Return the values that a digest carries. A suite's own text carries none."""
    return digest.values if isinstance(digest, SceneDigest) else None


def same_scene(one: str | None, other: str | None, within: float = TOLERANCE) -> bool:
    """Whether two digests are equal, have values `within` each other's, or share an alias."""
    if not (one and other):
        return False
    if one == other:
        return True
    if (gap := _largest_gap(one, other)) is not None:
        return gap <= within
    return not _names(one).isdisjoint(_names(other))


def only_hashes_differ(one: str | None, other: str | None) -> bool:
    """Whether two hashes differ with no values to say by how much, so that paths must decide."""
    hashes = all(_HASH.fullmatch(digest or "") for digest in (one, other))
    return hashes and not (values_of(one) and values_of(other)) and not same_scene(one, other)


def how_scenes_differ(one: str | None, other: str | None) -> str:
    """Say in a clause why `same_scene` is false."""
    if (gap := _largest_gap(one, other)) is not None:
        return f"their values differ by up to {gap:.3g}, where {TOLERANCE:g} is allowed"
    if only_hashes_differ(one, other):
        return "their hashes differ, and neither values nor a benign path show them to be the same"
    return "their digests differ"


def common_digests(digests: Iterable[str]) -> dict[str, str]:
    """Map each digest to one that stands for all those which differ from it only by rounding."""
    known = {digest: values for digest in digests if (values := values_of(digest))}

    def place(digest: str) -> tuple[int, float, str]:
        """Sort like scenes next to each other. The weights keep permutations apart."""
        values = np.nan_to_num(_unpack(known[digest]), posinf=0, neginf=0)
        return len(values), float(values @ np.sqrt(np.arange(len(values)) + 2)), digest

    common: dict[str, str] = {}
    for one, other in pairwise(sorted(known, key=place)):
        if same_scene(one, other, within=_ROUNDING):
            common[other] = common.get(one, one)
    return common


def _largest_gap(one: str | None, other: str | None) -> float | None:
    """None unless both have values. Infinite if they cannot be compared one by one."""
    if (ours := values_of(one)) is None or (theirs := values_of(other)) is None:
        return None
    if ours.shape != theirs.shape:
        return np.inf
    a, b = _unpack(ours), _unpack(theirs)
    unlike = ~((a == b) | (np.isnan(a) & np.isnan(b)))
    return float(np.nan_to_num(np.abs(a[unlike] - b[unlike]), nan=np.inf).max(initial=0))


def _unpack(values: Packed) -> Floats:
    return np.asarray(values.unpack().sum(axis=0, dtype=float))


def _names(digest: str) -> set[str]:
    return {digest, *(digest.aliases if isinstance(digest, SceneDigest) else ())}
