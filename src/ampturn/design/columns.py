"""Which windings stand on one another between the two clamps."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from ampturn.design.winding import Winding
from ampturn.results import Column


def columns_of(windings: Sequence[Winding]) -> tuple[Column, ...]:
    """One for each set of windings that a vertical line meets, unless a larger set holds it.

    A winding that stands on several layers shares its force among them by the widths.
    """
    falling = sorted(windings, key=lambda w: -w.disk_top_m[0])
    faces_m = sorted({round(r, 9) for w in windings for r in (w.inner_radius_m, w.outer_radius_m)})
    widths_m: dict[tuple[str, ...], float] = {}
    for inner_m, outer_m in pairwise(faces_m):
        middle_m = (inner_m + outer_m) / 2
        met = tuple(w.name for w in falling if w.inner_radius_m < middle_m < w.outer_radius_m)
        widths_m[met] = widths_m.get(met, 0) + outer_m - inner_m
    whole = [met for met in widths_m if not any(set(met) < set(other) for other in widths_m)]
    borne_m = sum((Counter(dict.fromkeys(met, widths_m[met])) for met in whole), Counter())
    disks = {w.name: w.disks for w in windings}
    return tuple(
        Column(met, tuple(widths_m[met] / borne_m[n] for n in met), tuple(disks[n] for n in met))
        for met in whole
    )
