"""The limits and assumed values of the withstand checks, as data that a user can override."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from ampturn.design.typed import Problems

Standing = Literal["confirmed", "unconfirmed", "assumed"]


@dataclass(frozen=True)
class Limit:
    """`standing` is "confirmed" only if we saw the value in a public source."""

    value: float
    low: float
    high: float
    meaning: str
    source: str
    standing: Standing


_ANNEX = "IEC 60076-5, Annex A, as recalled", "unconfirmed"
_CREDITED = "IEC 60076-5, as credited in megapete/AndersenFE_2020", "confirmed"
_CLAUSE = "IEC 60076-5, as recalled", "unconfirmed"
_QUOTED = "IEC 60076-5, as quoted in public secondary sources", "confirmed"
_FLD12 = "Andersen's FLD12, from its source in megapete/PCH_FLD12_Library", "confirmed"
_SOLID = "ampturn's 3D model of its three-phase examples", "assumed"
_OURS = "ampturn's own choice", "assumed"

# fmt: off
_ROWS = {
    "hoop_tension": (0.9, 0.01, 2, "Mean hoop tension, over the proof stress", *_CREDITED),
    "hoop_compression": (0.35, 0.01, 2, "Mean hoop compression, over the proof stress", *_CREDITED),
    "hoop_compression_bonded": (0.6, 0.01, 2, "The same, for resin-bonded conductors", *_CREDITED),
    "bending": (0.9, 0.01, 2, "Radial or axial bending stress, over the proof stress", *_ANNEX),
    "bending_and_hoop": (0.9, 0.01, 2, "Axial bending plus hoop stress, over the same", *_CREDITED),
    "stick_margin": (2, 1, 10, "Sticks needed, over the fewest that prevent buckling", *_FLD12),
    "tilting": (0.8, 0.01, 2, "Axial force, over the Annex's critical force", *_ANNEX),
    "spacer_paper_mpa": (80, 1, 1000, "Spacer pressure, with paper-covered conductors", *_CREDITED),
    "spacer_enamel_mpa": (120, 1, 1000, "Spacer pressure, with enamelled conductors", *_ANNEX),
    "layer_paper_mpa": (35, 1, 1000, "Pressure between the turns of a layer winding", *_ANNEX),
    "ring_wound_mpa": (40, 1, 1000, "Pressure on wound pressboard end rings", *_ANNEX),
    "ring_stacked_mpa": (80, 1, 1000, "Pressure on stacked pressboard end rings", *_ANNEX),
    "end_thrust": (1, 0.01, 10, "Force on an end support, over the clamping force", *_OURS),
    "copper_c": (250, 50, 900, "Copper temperature after the fault, in oil", *_QUOTED),
    "aluminium_c": (200, 50, 600, "Aluminium temperature after the fault, in oil", *_CLAUSE),
    "initial_c": (105, -50, 300, "Winding temperature before the fault: 40 °C + 65 K", *_CLAUSE),
    "duration_s": (2, 0.01, 60, "Duration of the fault, for the temperature", *_QUOTED),
    "axial_tolerance_pct": (0.4, 0, 10, "Misalignment, over the tallest stack's height", *_OURS),
    "yoke_allowance": (1.1, 1, 3, "On 2D axial forces, for pressure under the yokes", *_SOLID),
    "bond_share": (0.7, 0, 1, "Share of a bonded bundle's size that bends as one beam", *_OURS),
    "sheet_buckling": (0.2, 0.01, 1, "A foil's axial stress, over a perfect cylinder's", *_OURS),
    "hardening_exponent": (12, 2, 100, "Of the Ramberg-Osgood law, for buckling", *_OURS),
    "insulation_modulus_mpa": (500, 10, 1e5, "Where a winding gives no modulus_mpa", *_OURS),
    "damping_ratio": (0.05, 0.001, 0.9, "Of each axial mode, in oil", *_OURS),
}
# fmt: on
LIMITS = {name: Limit(*row) for name, row in _ROWS.items()}  # type: ignore[arg-type]


def checked_overrides(
    values: Mapping[str, float], problems: Problems
) -> tuple[tuple[str, float], ...]:
    """Those of `values` that name a limit and lie in its range. The others become problems."""
    sound = []
    for name, value in values.items():
        if (limit := LIMITS.get(name)) is None:
            near = difflib.get_close_matches(name.lower(), LIMITS, n=1)
            remedy = f"Did you mean {near[0]}?" if near else f"They are {', '.join(LIMITS)}."
            problems.add("limits", name[:60], f"is not a known limit. {remedy}")
        elif type(value) not in (int, float) or not limit.low <= value <= limit.high:
            rule = f"a number from {limit.low:g} to {limit.high:g}"
            problems.add("limits", name, f"is {repr(value)[:60]}, but must be {rule}.")
        else:
            sound.append((name, float(value)))
    return tuple(sound)


def limit_values(overrides: tuple[tuple[str, float], ...]) -> dict[str, float]:
    """Every limit's value, by name."""
    return {name: limit.value for name, limit in LIMITS.items()} | dict(overrides)
