"""Brings a twin file of format 1 to the present format."""

from typing import Any

import numpy as np

from ampturn.design.model import Design
from ampturn.fem.solver import Solver
from ampturn.files.codec import decode, encode
from ampturn.results import Array
from ampturn.twin.fault.regime import ThroughFault
from ampturn.twin.fault.region import Region, Space
from ampturn.twin.regime import Modes, Regime

Arrays = dict[str, Array]

_BOLTED_PU = 2.0
"""The leakage flux of a bolted fault, in the measure that bounded a through-fault regime."""


def migrated(meta: dict[str, Any], arrays: Arrays, solver: Solver) -> dict[str, Any]:
    """The present metadata. What they name is added to `arrays`."""
    design, regimes = solver.design, []
    for k, stored in enumerate(meta["regimes"]):
        own, modes = _under(f"regime{k}/", arrays), Modes(**_under(f"modes{k}/", arrays))
        if stored["kind"] != "limb-table":
            regimes.append(_READERS[stored["kind"]](stored["meta"], own, modes, design))

    # In 2D it takes a second to cover the faults that needed a limb table or went to the solver.
    first = regimes[0]
    falls_short = isinstance(first, ThroughFault) and first.faults.limit < _BOLTED_PU
    has_table = len(regimes) < len(meta["regimes"])
    if has_table or (falls_short and not solver.traits.is_solid):
        from ampturn.twin.fault.build import build_through_fault

        regimes[0] = build_through_fault(solver)

    basis = _BASES[meta["basis"]](_under("basis/", arrays))
    return meta | {
        "basis": encode(basis, arrays),
        "regimes": encode(tuple(regimes), arrays, shared=design),
        "is_outdated": bool(design.core.steel.notes),
    }


def _under(prefix: str, arrays: Arrays) -> Any:
    return {key.removeprefix(prefix): one for key, one in arrays.items() if key.startswith(prefix)}


def _region(meta: dict[str, Any], arrays: Arrays, design: Design) -> Region:
    """Its coordinates were Helmert's contrasts of the windings in circuit."""
    live = np.flatnonzero(design.turns)
    basis = np.zeros((len(design.turns), len(live) - 1))
    for k in range(1, len(live)):
        basis[live[: k + 1], k - 1] = np.append(np.ones(k), -k) / np.sqrt(k * (k + 1))
    space = Space.spanned(design, np.kron(basis, np.eye(design.phases)))
    return Region(space, arrays["flux_pu"], float(meta["limit_pu"]))


def _leakage(meta: dict[str, Any], arrays: Arrays, modes: Modes, design: Design) -> Regime:
    region = _region(meta, arrays, design)
    linear_range = (region.measures / region.limit)[..., None]
    domain = f"balanced ampere-turns with a leakage flux of up to {region.limit:.2g} times rated"
    return ThroughFault(region.space, linear_range, region, None, modes, meta["errors_pct"], domain)


def _learned(meta: dict[str, Any], arrays: Arrays, modes: Modes, design: Design) -> Regime:
    from ampturn.surrogate.model import HOMES
    from ampturn.twin.fault.learned import LearnedRegime

    model = decode(meta["model"], _under("model/", arrays), HOMES)
    return LearnedRegime(_region(meta, arrays, design), model, modes, meta["errors_pct"])


def _saturation(meta: dict[str, Any], arrays: Arrays, modes: Modes, design: Design) -> Any:
    from ampturn.twin.inrush.convex import Potential, Shapes
    from ampturn.twin.inrush.domain import Reach
    from ampturn.twin.inrush.legs import Legs
    from ampturn.twin.inrush.saturation import Saturation

    shapes = Shapes(float(arrays["step"]), arrays["curvature"])
    energy, readout = (
        Potential(arrays["quadratic"], own["directions"], own["strengths"], own["shape"], shapes)
        for own in (arrays, _under("readout/", arrays))
    )
    legs, limits = Legs(design, meta["energised"]), Reach(**meta["limits"])
    return Saturation(legs, energy, readout, limits, modes, meta["errors_pct"], meta["notes"])


def _sweep(meta: dict[str, Any], arrays: Arrays, modes: Modes, design: Design) -> Regime:
    from ampturn.twin.inrush.legs import Legs
    from ampturn.twin.inrush.sweep import Knots, Sweep

    knots = Knots(arrays["linkage_wb"], arrays["current_a"], arrays["ampere_per_weber"])
    loaded = meta["loaded"]
    if loaded:
        rest = Modes(*(table[len(knots.columns) :] for table in vars(modes).values()))
        loaded = _saturation(loaded, _under("loaded/", arrays), rest, design)
    legs = Legs(design, meta["energised"])
    return Sweep(legs, knots, modes, loaded, meta["errors_pct"], meta["notes"])


def _section_basis(arrays: Any) -> Any:
    from ampturn.fem.section.basis import SectionBasis, Sheet

    count = sum(key.endswith(".potential") for key in arrays)
    sheets = tuple(Sheet(**_under(f"detail{k}.", arrays)) for k in range(count))
    own = {key: one for key, one in arrays.items() if not key.startswith("detail")}
    own |= {"mirrored": bool(own["mirrored"]), "coils": int(own["coils"])}
    return SectionBasis(**own, detail=sheets)


def _solid_basis(arrays: Arrays) -> Any:
    from ampturn.fem.solid.basis import SolidBasis
    from ampturn.fem.solid.prisms import Prisms

    prisms = Prisms(arrays["cells"], arrays["levels"])
    return SolidBasis(prisms, arrays["mirrors"], arrays["steel"], arrays["copper"])


_READERS = {"leakage": _leakage, "learned": _learned, "saturation": _saturation, "sweep": _sweep}
_BASES = {"section": _section_basis, "solid": _solid_basis}
