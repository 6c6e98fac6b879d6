"""What a winding's geometry says where its file is silent: foil, parallel halves, ducts and taps.

Read as one solid series winding, each of these can pass a unit that fails.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np

from ampturn.design.model import Design
from ampturn.design.winding import Winding

DUCTS, PATHS, FOIL, TAPS = "ducts", "parallel_paths", "conductor.type", "taps"

_FOIL_HEIGHT_M = 0.1
"""A strand this high is a foil, as in FLD12."""
_STRIP_SLICES = (1, 1, 2, 3, 5, 6, 6, 6)
"""From each end of a foil to its middle. The current crowds within a skin depth of the ends."""
_COVERING_M, _BETWEEN_LAYERS_M, _FOIL_COVERING_M = 0.5e-3, 0.3e-3, 0.2e-3
"""Usual insulation: on both sides of a strand together, between its layers, and between foils."""
_ENAMEL_M = 0.12e-3
"""In place of that covering."""
_NARROWEST_DUCT_M = 4e-3
_DOUBTFUL_SHARE, _LIKELY_SHARE = 0.125, 0.2
"""Of the build, left spare. Thicker insulation can explain up to the second, and a duct of 5 mm in
a build of 40 leaves the first."""

_TAKEN = ", so that of the worse two fifths of its build is taken"
_NOTES = {
    DUCTS: "{name} has room for a cooling duct, which would raise its hoop stress{taken}. Give "
    "its ducts, or ducts = [] if it has none.",
    PATHS: "{name} faces windings that stand above one another, so it is read as parallel parts, "
    "and cannot pass. Give its parallel_paths: 1 if it is one series winding.",
    TAPS: "{name} has idle turns, so the unit has other taps, which may be worse, and it cannot "
    "pass. Describe them under [taps], or give taps = [] if it has none.",
    FOIL: "The strands of {name} are as high as foils, but its current is spread evenly, so it "
    "cannot pass. Give each full-height sheet as a winding.",
}


def with_readings(design: Design, stated: Mapping[str, Mapping[str, Any]]) -> Design:
    """The design as its geometry suggests. `stated` has each winding's keys, by its name."""

    def read(winding: Winding) -> Winding:
        given, unstated = stated.get(winding.part_of or winding.name, {}), []
        if is_tall(winding) and not winding.is_foil:
            winding = as_foil(winding) or winding
            unstated += [] if winding.is_foil else [FOIL]
        if (
            given.get(PATHS) is None
            and not winding.is_foil
            and (count := _facing(design, winding)) > 1
        ):
            winding = replace(winding, path_starts=equal_path_starts(winding, count))
            unstated.append(PATHS)
        spare = _share_for_duct(winding) if given.get(DUCTS) in (None, "unknown") else 0.0
        if spare > _DOUBTFUL_SHARE:
            unstated.append(DUCTS)
        if winding.idle_turns and given.get(TAPS) is None:
            unstated.append(TAPS)
        # Resin may make one cylinder of the layers and the strips between them.
        is_silent = (
            spare > _LIKELY_SHARE and given.get(DUCTS) is None and not winding.is_cured_whole
        )
        return replace(winding, unstated=tuple(unstated), assumes_duct=is_silent)

    return replace(design, windings=tuple(map(read, design.windings)))


def design_notes(design: Design) -> list[str]:
    """What was assumed in reading a design, in sentences."""
    notes = [
        _NOTES[key].format(name=w.name, taken=_TAKEN * w.assumes_duct)
        for w in design.windings
        for key in w.unstated
    ]
    if design.has_straight_sides:
        notes.append("Coils with straight sides are solved as round ones whose turns are as long.")
    return [*design.core.steel.notes, *notes]


def is_tall(winding: Winding) -> bool:
    return (winding.conductor.strand_height_m or 0) >= _FOIL_HEIGHT_M


def as_foil(winding: Winding) -> Winding | None:
    """As strips in parallel; None unless each of its turns is one sheet of about its height."""
    slices = (*_STRIP_SLICES, *_STRIP_SLICES[::-1])
    is_even = np.ptp(winding.disk_turns) <= 1e-9 * max(winding.disk_turns)
    is_whole = (winding.conductor.strand_height_m or 0) > winding.height_m / 2
    has_no_gap = math.isclose(winding.disk_height_m.sum(), winding.height_m, rel_tol=1e-6)
    if not (winding.disks == sum(slices) and is_even and is_whole and has_no_gap):
        return None
    foil, starts = replace(winding.conductor, type="foil"), np.cumsum(slices)[:-1].tolist()
    return replace(winding, conductor=foil, path_starts=tuple(starts))


def equal_path_starts(winding: Winding, paths: int) -> tuple[int, ...]:
    """Between the disks where the turns are most nearly divided into equal parts."""
    above = np.cumsum(winding.all_turns)
    starts = {int(np.abs(above - above[-1] * k / paths).argmin()) + 1 for k in range(1, paths)}
    return tuple(sorted(starts - {winding.disks}))


def _facing(design: Design, winding: Winding) -> int:
    """How many windings of separate terminals stand above one another along this one."""

    def terminals(w: Winding) -> set[str]:
        return {t.name for t in design.terminals if w.name in t.windings}

    def beside_m(a: Winding, b: Winding) -> float:
        top_m = min(a.disk_top_m[0], b.disk_top_m[0])
        return top_m - max(a.disk_bottom_m[-1], b.disk_bottom_m[-1])

    faced = [
        other
        for other in design.windings
        if beside_m(winding, other) > other.height_m / 2
        and not terminals(other) & terminals(winding)
    ]
    stacked = [
        pair
        for pair in combinations(faced, 2)
        if beside_m(*pair) < 1e-9 and not terminals(pair[0]) & terminals(pair[1])
    ]
    others = ({frozenset(terminals(b)) for a, b in stacked if a is first} for first, _ in stacked)
    return 1 + max(map(len, others), default=0)


def _share_for_duct(winding: Winding) -> float:
    """Of the build, what the strands and usual insulation leave empty; 0 if no duct fits in it."""
    strand = winding.conductor
    if not (strand.strand_width_m and strand.strand_height_m):
        return 0.0
    width_m, height_m = winding.strand_width_m, winding.strand_height_m
    strand_m2 = width_m * height_m * (math.pi / 4 if strand.type == "round" else 1)
    strands = winding.all_turns * winding.disk_turn_area_m2 / strand_m2
    is_enamelled = strand.covering == "enamel" or strand.type == "round"
    covering_m = _ENAMEL_M if is_enamelled else _COVERING_M
    if winding.is_foil:
        across, gap_m = strands.sum(), _FOIL_COVERING_M
    elif winding.is_layer:
        across = np.ceil(strands * (height_m + covering_m) / winding.disk_height_m - 0.05)
        gap_m = covering_m + _BETWEEN_LAYERS_M
    else:
        across = strands / np.maximum(winding.disk_height_m // height_m, 1)
        gap_m = covering_m
    across = np.where(np.isnan(winding.strands_across), across, winding.strands_across)
    spare_m = winding.build_m - np.max(across * (width_m + gap_m))
    fits = np.max(across) >= 2 and spare_m > _NARROWEST_DUCT_M
    return float(spare_m / winding.build_m) if fits else 0.0
