"""Whether a design can be a transformer at all, and which slip of the pen made it otherwise.

A wrong unit can leave every part fitting and yet cut the fault current a thousandfold, which would
pass any withstand check. Two figures show it: the limb's flux density, and the current density.
"""

import math

from ampturn.design.model import Design
from ampturn.design.typed import Problems
from ampturn.design.winding import Winding

FLUX_DENSITY_T = (0.4, 2.6)
"""At power frequency. Real units run at 1 to 1.8 T, and no steel saturates above 2.4 T."""
CURRENT_DENSITY_A_MM2 = (0.05, 30.0)
"""Of the most amply sized winding. Real units run at 1 to 5."""

_POWER_FREQUENCY_HZ = 60
_BENCH_VA = 5e3
"""Up to here, a winding's resistance may stand for a resistor, and the core may be idling."""
_BENCH_FLUX_T = 0.05
_MOST_RESISTANCE = 4
"""Over that of the conductor itself. Stray losses and leads add far less."""
_LEAST_SYSTEM = 0.1
"""A system's short-circuit power, over the rating. A generator alone gives about 4."""

_INCH = 25.4
# The key at fault, what to say, and the factors that the slip puts on flux and current density.
_SLIPS = (
    ("voltage_v", "Are the voltages in kV? Give them in volts.", 1e-3, 1e3),
    ("rating_kva", "Is the rating in MVA? Give it in kVA.", 1, 1e-3),
    ("rating_kva", "Is the rating in VA? Give it in kVA.", 1, 1e3),
    ("voltage_v", "Are the voltages in kV and the rating in MVA? Give volts and kVA.", 1e-3, 1),
    ("limb_diameter", "Is that the limb's radius? Give its diameter.", 4, 1),
    ("length_unit", 'Are the lengths in inches? Set length_unit = "in".', _INCH**2, _INCH**2),
    ("length_unit", 'Are the lengths in mm? Set length_unit = "mm".', _INCH**-2, _INCH**-2),
    ("length_unit", "Are the lengths in cm? Give them in mm.", 100, 100),
)
_USUAL = (1.6, 2.8)
"""The flux and current density that the likeliest slip leads back to."""


def check_plausible(design: Design, problems: Problems, length_unit: str = "mm") -> None:
    """Add what no transformer can have, with its likely cause."""
    flux_t, current_a_mm2 = design.peak_flux_density_t, _least_current_density_a_mm2(design)
    # Core loss keeps the flux density of a high-frequency unit low.
    least_t = FLUX_DENSITY_T[0] if design.rating_va > _BENCH_VA else _BENCH_FLUX_T
    least_t *= min(1, _POWER_FREQUENCY_HZ / design.frequency_hz)
    is_sound = least_t <= flux_t <= FLUX_DENSITY_T[1]
    is_sound &= CURRENT_DENSITY_A_MM2[0] <= current_a_mm2 <= CURRENT_DENSITY_A_MM2[1]
    if not is_sound:
        key, question = _likeliest_slip(flux_t, current_a_mm2, length_unit)
        problems.add(
            "core" if key == "limb_diameter" else "",
            key,
            f"cannot be right: the limb would run at {flux_t:.3g} T and the windings at "
            f"{current_a_mm2:.3g} A/mm², where transformers have about {_USUAL[0]} T and "
            f"{_USUAL[1]} A/mm². {question}",
        )
        return
    for winding in design.windings if design.rating_va > _BENCH_VA else ():
        _check_resistance(design, winding, problems)
    if any(math.isclose(design.frequency_hz, math.tau * f, rel_tol=0.002) for f in (50, 60)):
        problems.add("", "frequency_hz", f"is {design.frequency_hz:g}. Is that ω? Give it in Hz.")
    _check_systems(design, problems)


def _check_systems(design: Design, problems: Problems) -> None:
    """One of them must be able to drive the rated current through a short circuit."""
    feeds = [terminal for terminal in design.terminals if terminal.can_feed]
    is_supplied = any((feed.system_va or math.inf) >= design.rating_va for feed in feeds)
    least_va = design.rating_va * (_LEAST_SYSTEM if is_supplied else 1)
    for terminal in design.terminals:
        if terminal.system_va and terminal.system_va < least_va:
            problems.add(
                f"terminal {terminal.name}",
                "system_mva",
                f"is {terminal.system_va / 1e6:g}, too little to supply a unit of "
                f"{design.rating_va / 1e6:g} MVA. Is it in GVA or kA? Give it in MVA.",
            )


def require_plausible(design: Design) -> None:
    """Refuse a design that did not come through a design file's checks, and would fail them."""
    problems = Problems()
    check_plausible(design, problems)
    problems.raise_any(design.name)


def _least_current_density_a_mm2(design: Design) -> float:
    """At the unit's rating, which a tertiary or an autotransformer's windings do not carry."""
    densities = [
        design.rating_va / design.phases / design.leg_voltage_v(terminal.name) / w.turn_area_m2
        for terminal in design.terminals
        for w in design.windings
        if w.name in terminal.windings
    ]
    return min(densities) / 1e6


def _likeliest_slip(flux_t: float, current_a_mm2: float, length_unit: str) -> tuple[str, str]:
    def distance(flux_factor: float, current_factor: float) -> float:
        # Flux densities lie far closer together than current densities do.
        flux = 3 * math.log(flux_t / flux_factor / _USUAL[0])
        return math.hypot(flux, math.log(current_a_mm2 / current_factor / _USUAL[1]))

    slips = [slip for slip in _SLIPS if f'= "{length_unit}"' not in slip[1]]
    key, question, *factors = min(slips, key=lambda slip: distance(*slip[2:]))
    if distance(*factors) < 2.5:
        return key, question
    return "voltage_v", "Check it, the turns, rating_kva, frequency_hz and the limb's size."


def _check_resistance(design: Design, winding: Winding, problems: Problems) -> None:
    given_ohm = winding.wound_resistance_ohm or winding.resistance_ohm
    own_ohm = winding.conductor_ohm(design.limbs_per_phase)
    if given_ohm > _MOST_RESISTANCE * own_ohm:
        problems.add(
            f"winding {winding.name}",
            "resistance_ohm",
            f"is {given_ohm:g}, but its conductor has about {own_ohm:.3g} Ω. "
            "Is it in mΩ, or between two lines? Give it in ohms, for one phase.",
        )
