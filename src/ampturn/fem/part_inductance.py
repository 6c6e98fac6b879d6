"""The inductances of parts of windings, in the axisymmetric model with the core unsaturated.

A part is one more coil in the place of some of a winding's disks. The field is linear, so coils
may overlap: their currents add.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from ampturn.design.model import Design
from ampturn.design.winding import Winding
from ampturn.fem import newton
from ampturn.results import Array
from ampturn.threads import one_thread


@one_thread()
def part_inductance_h(design: Design, parts: Sequence[Winding]) -> Array:
    """One limb's matrix, whose rows are the design's paths and then those of `parts`."""
    from ampturn.fem.axisymmetric import discretise  # A saved twin runs without SciPy.

    limb = discretise(replace(design, windings=(*design.windings, *parts)), refinement=1.0).part
    inductance_h = newton.tangent(limb, limb.factorise(None)).inductance_h
    return (inductance_h + inductance_h.T) / 2


@lru_cache(maxsize=32)
def disk_inductance_h(design: Design, winding: Winding) -> Array:
    """The same, with each disk of one winding as a part. Any run of disks is a sum of these."""
    by_disk = replace(winding, path_starts=tuple(range(1, winding.disks)))
    inductance_h = part_inductance_h(design, [by_disk])
    inductance_h.setflags(write=False)
    return inductance_h
