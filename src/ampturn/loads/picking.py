"""Which samples of a run can matter, so that the rest need not be evaluated on every disk."""

import numpy as np

from ampturn.design.keys import MAX_PATHS
from ampturn.design.model import Design
from ampturn.results import Array

MINOR = 0.2
"""Of the largest ampere-turns: a 25th of the stress, and a trillionth of the fatigue damage."""

_FAINT = 0.03
"""Of a limb's largest ampere-turns: a thousandth of its loads."""
_LEVEL_RATIO = 1.1
_SLOTS = 1 << 16
_MIXERS = np.random.default_rng(0).integers(1, 2**40, MAX_PATHS + 2)
"""Turn the whole numbers that name a group into one key."""


class Strongest:
    """Picks the samples that can raise a peak.

    A load is a quadratic form of its limb's ampere-turns. So of the samples that share those in the
    same proportions, to within `step`, only the strongest matters. With two terminals that is one
    sample for each limb. It remembers the strongest of earlier calls too.
    """

    def __init__(self, design: Design, step: float, share: float = 1.0) -> None:
        """A sample within `share` of the strongest is kept too, for models whose limbs interact."""
        self._design, self._step, self._share = design, step, share
        self._largest = np.zeros(design.phases)
        # A group that loses its slot to another is forgotten, which only costs an evaluation.
        self._known = np.zeros(_SLOTS, [("key", np.int64), ("size", np.float32)])

    def rows(self, coil_currents_a: Array, is_graded: Array | bool = False) -> Array:
        """Saturation can make a load fall as the current rises, so the samples that are marked in
        `is_graded` compete only with those of about their own size.
        """
        by_winding = ampere_turns(self._design, coil_currents_a)
        size = np.sqrt(np.einsum("wps,wps->ps", by_winding, by_winding))
        self._largest = np.maximum(self._largest, size.max(axis=1, initial=0))
        floor = _FAINT * np.maximum(self._largest, 1e-4 * self._largest.max())
        places = np.flatnonzero(size > floor[:, None])
        limb, row = np.divmod(places, size.shape[1])
        size, by_winding = size.take(places), by_winding.reshape(len(by_winding), -1)[:, places]

        # Currents and their negatives give the same loads.
        sign = np.sign(np.sqrt(np.arange(2, len(by_winding) + 2), dtype=np.float32) @ by_winding)
        shares = np.rint(by_winding * (sign / (size * self._step))).astype(np.int64)
        key = _MIXERS[: len(shares)] @ shares + _MIXERS[-1] * limb
        if np.any(is_graded):
            level = (np.log(size) / np.log(_LEVEL_RATIO)).astype(np.int64)
            key += _MIXERS[-2] * level * np.broadcast_to(is_graded, len(coil_currents_a))[row]
        return np.unique(row[self._new_records(key, size)])

    def _new_records(self, key: Array, size: Array) -> Array:
        known = self._known[key % _SLOTS]
        fresh = np.flatnonzero((known["key"] != key) | (size > known["size"]))
        keys, group = np.unique(key[fresh], return_inverse=True)
        strongest = np.zeros(len(keys), np.float32)
        np.maximum.at(strongest, group, size[fresh])
        self._known["key"][keys % _SLOTS], self._known["size"][keys % _SLOTS] = keys, strongest
        return fresh[size[fresh] >= self._share * strongest[group]]


def crests(design: Design, coil_currents_a: Array) -> Array:
    """The rows of each coil's highest current, and of each limb's highest net ampere-turns."""
    by_winding = ampere_turns(design, coil_currents_a)
    size = np.abs(np.vstack([*by_winding, by_winding.sum(axis=0)]))
    return np.unique(size.argmax(axis=1)[size.max(axis=1) >= 1e-3 * size.max()])


def reversals(size: Array, window: int) -> Array:
    """(picks, coils): the rows at which each of (coils, samples) sizes turns, noise aside.

    A `window` is a quarter of a cycle, so it holds at most one crest and one trough. Every coil
    gets as many picks: where it has no new one, its last stands again.
    """
    coils, samples = size.shape
    windows = np.pad(size, ((0, 0), (0, -samples % window)), "edge").reshape(coils, -1, window)
    low, high = windows.argmin(axis=2), windows.argmax(axis=2)
    rows = np.stack([np.minimum(low, high), np.maximum(low, high)], axis=2)
    rows = (rows + window * np.arange(windows.shape[1])[:, None]).reshape(coils, -1)

    rises = np.diff(np.take_along_axis(size, rows, axis=1)) > 0
    turns = np.ones(rows.shape, bool)
    turns[:, 1:-1] = rises[:, 1:] != rises[:, :-1]
    return np.maximum.accumulate(np.where(turns, rows, 0), axis=1).T


def ampere_turns(design: Design, coil_currents_a: Array) -> Array:
    """(paths, phases, samples), in single precision."""
    by_coil = np.ascontiguousarray(coil_currents_a.T, np.float32)
    by_winding = by_coil.reshape(len(design.paths), design.phases, len(coil_currents_a))
    return by_winding * design.path_turns.astype(np.float32)[:, None, None]
