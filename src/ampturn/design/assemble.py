"""From a file's keys to the parts of a design, in SI units. A part that cannot be made is None."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ampturn.design.keys import CoreKeys, TapKeys, WindingKeys
from ampturn.design.model import Core, Steel, Winding
from ampturn.design.parts import Conductor, Supports, Taps
from ampturn.design.typed import Problems
from ampturn.results import Array

LAYER_SLICES = 60


def assemble_core(
    keys: CoreKeys, steel: Steel, outer_radius_m: float, metres: float, problems: Problems
) -> Core:
    """The core, round windings that reach to `outer_radius_m`."""

    def refuse(key: str, why: str) -> None:
        if getattr(keys, key) is not None:
            problems.add("core", key, f"does not apply {why}. Remove it.")

    def need(key: str, other: str = "") -> float:
        if getattr(keys, key) is None:
            problems.add("core", key, f"is missing. Add it{other}.")
        return (getattr(keys, key) or math.nan) * metres

    round_limb = keys.limb_diameter is not None or (keys.limb_width or keys.limb_depth) is None
    if round_limb:
        width = depth = need("limb_diameter", ", or limb_width and limb_depth")
        refuse("limb_width", "beside limb_diameter")
        refuse("limb_depth", "beside limb_diameter")
    else:
        width, depth = need("limb_width"), need("limb_depth")

    shell = keys.type == "single-phase-shell"
    if shell:
        refuse("limb_pitch", "to a shell core, which takes window_width")
    if shell or (keys.limb_pitch is None and keys.window_width is not None):
        window = need("window_width")
    else:
        window = need("limb_pitch", ", or window_width") - width
        if keys.window_width and abs(keys.window_width * metres - window) > 1e-3 * window:
            refuse("window_width", "beside a limb_pitch that gives another width")

    return_limb = return_window = 0.0
    if shell or keys.type == "five-limb":
        return_limb = (keys.return_limb_width or keys.yoke_height) * metres
        return_window = window if shell else window - (outer_radius_m - width / 2)
    elif keys.type:
        refuse("return_limb_width", f"to a {keys.type} core")
    if keys.type == "five-limb" and keys.return_window_width:
        return_window = keys.return_window_width * metres
    elif keys.type:
        refuse("return_window_width", f"to a {keys.type} core")

    return Core(
        type=keys.type or "single-phase-shell",
        round_limb=round_limb,
        limb_width_m=width,
        limb_depth_m=depth,
        window_height_m=keys.window_height * metres,
        window_width_m=window,
        yoke_height_m=keys.yoke_height * metres,
        return_limb_width_m=return_limb,
        return_window_width_m=return_window,
        steel=steel,
        stacking_factor=keys.stacking_factor,
    )


def assemble_winding(keys: WindingKeys, limbs: int, metres: float, problems: Problems) -> Winding:
    """A winding with every turn in circuit, shared between `limbs` limbs."""
    place = f"winding {keys.name}"
    disks, height, spacer = _stack(keys, place, problems)
    turns, gaps = _zones(keys, disks, spacer, place, problems)
    tops = -np.append(0, np.cumsum(height + gaps[:-1]))
    tops += (height - tops[-1]) / 2 + keys.axial_offset
    bottoms = np.where(np.append(gaps[:-1] == 0, False), np.roll(tops, -1), tops - height)
    winding = Winding(
        name=keys.name,
        inner_radius_m=keys.inner_diameter * metres / 2,
        outer_radius_m=keys.outer_diameter * metres / 2,
        disk_top_m=tuple((tops * metres).tolist()),
        disk_bottom_m=tuple((bottoms * metres).tolist()),
        disk_turns=tuple((turns / limbs).tolist()),
        copper_fill=math.nan,
        resistance_ohm=math.nan,
        is_layer=keys.disks is None,
        conductor=_conductor(keys, metres),
        supports=_supports(keys, metres),
    )
    if not winding.outer_radius_m > winding.inner_radius_m:
        return winding
    winding = replace(winding, copper_fill=_fill(keys, winding, metres, place, problems))
    resistance = winding.conductor_ohm(keys.turns)
    given = keys.resistance_ohm
    return replace(winding, resistance_ohm=resistance if given is None else given)


def assemble_taps(keys: TapKeys, windings: Sequence[Winding], problems: Problems) -> Taps | None:
    """The tap changer, if its keys are sound."""
    winding = next((w for w in windings if w.name == keys.winding), None)
    if winding is None:
        names = ", ".join(str(w.name) for w in windings)
        problems.add("taps", "winding", f"is {keys.winding!r}, but the windings are {names}.")
    if winding is None or any(place == "taps" for place, _ in problems.found):
        return None
    sections = keys.sections or ((1, winding.disks),)
    _cover(sections, winding.disks, "taps", "sections", problems)
    if any(sum(winding.disk_turns[first - 1 : last]) == 0 for first, last in sections):
        problems.add("taps", "sections", "must each hold some turns.")
    principal = keys.principal
    if keys.reversing and (keys.sections or principal):
        rule = "switches a whole winding, with none of it in circuit at the principal tap."
        problems.add("taps", "reversing", f"{rule} Remove sections and principal.")
    elif principal is None and keys.steps % 2 and not keys.reversing:
        problems.add("taps", "principal", f"is missing, and {keys.steps} steps have no middle.")
    elif principal is not None and principal > keys.steps:
        problems.add("taps", "principal", f"is {principal}, but there are {keys.steps} steps.")
    if any(place == "taps" for place, _ in problems.found):
        return None
    if principal is None:
        principal = 0 if keys.reversing else keys.steps // 2
    return Taps(keys.winding, sections, keys.steps, principal, keys.reversing, keys.order)


def _stack(keys: WindingKeys, place: str, problems: Problems) -> tuple[int, float, float]:
    """The number of disks, their height and the gap between them."""
    stack = {"disks": keys.disks, "disk_height": keys.disk_height, "spacer": keys.spacer}
    given = [key for key, value in stack.items() if value is not None]
    rule = "A winding has disks, disk_height and spacer, or height alone."
    if keys.height is not None:
        if given:
            problems.add(place, "height", f"is given beside {given[0]}. {rule}")
        return LAYER_SLICES, keys.height / LAYER_SLICES, 0.0
    for key in [key for key in stack if key not in given] if given else ["height"]:
        problems.add(place, key, f"is missing. {rule}")
    if len(given) < len(stack):
        return keys.disks or LAYER_SLICES, math.nan, 0.0
    return tuple(stack.values())  # type: ignore[return-value]


def _zones(
    keys: WindingKeys, disks: int, spacer: float, place: str, problems: Problems
) -> tuple[Array, Array]:
    """The turns in each disk, and the gap under it."""
    turns, gaps, free = np.zeros(disks), np.full(disks, spacer), np.ones(disks, bool)
    zones = [zone for zone in keys.zones or () if zone and zone.disks and None not in zone.disks]
    counted = [zone.disks for zone in zones if zone.turns is not None]
    spaced = [zone.disks for zone in zones if zone.spacer is not None]
    if not all(_cover(runs, disks, place, "zones", problems) for runs in (counted, spaced)):
        zones = []
    for zone in zones:
        run = slice(zone.disks[0] - 1, zone.disks[1])
        if zone.turns is not None:
            turns[run], free[run] = zone.turns / (run.stop - run.start), False
        if zone.spacer is not None:
            gaps[run] = zone.spacer
    rest = keys.turns - turns.sum()
    if rest < -1e-6 or (rest > 1e-6 and not free.any()):
        rule = f"but the zones hold {turns.sum():g}. Zones share out the winding's turns."
        problems.add(place, "turns", f"is {keys.turns:g}, {rule}")
    turns[free] = max(rest, 0) / max(free.sum(), 1)
    return turns, gaps


def _cover(runs: Sequence[Any], disks: int, place: str, key: str, problems: Problems) -> bool:
    """Whether the runs of disks lie within the winding, and apart."""
    end = 0
    for first, last in sorted(runs):
        if not end < first <= last <= disks:
            rule = f"Give [first, last] from 1 to {disks}, with no disk twice."
            problems.add(place, key, f"hold the disks [{first}, {last}]. {rule}")
            return False
        end = last
    return True


def _fill(
    keys: WindingKeys, winding: Winding, metres: float, place: str, problems: Problems
) -> float:
    strand = keys.conductor
    if not (strand and strand.strands and strand.strand_width and strand.strand_height):
        if keys.copper_fill is None:
            remedy = "Add it, or the conductor's strands, strand_width and strand_height."
            problems.add(place, "copper_fill", f"is missing. {remedy}")
        return keys.copper_fill or math.nan
    turn_m2 = strand.strands * strand.strand_width * strand.strand_height * metres**2
    fill = turn_m2 / replace(winding, copper_fill=1.0).turn_area_m2
    if fill > 1 + 1e-9:
        rule = f"which fills a disk {fill:.2f} times over. Check the strands and the turns."
        problems.add(f"{place}: conductor", "strands", f"is {strand.strands}, {rule}")
    elif keys.copper_fill and abs(keys.copper_fill / fill - 1) > 0.05:
        rule = f"but the strands fill {fill:.3f}. They must agree within 5 %: remove one of them."
        problems.add(place, "copper_fill", f"is {keys.copper_fill:g}, {rule}")
    return keys.copper_fill or min(fill, 1.0)


def _scaled(value: float | None, factor: float) -> float | None:
    return None if value is None else value * factor


def _conductor(winding: WindingKeys, metres: float) -> Conductor:
    if (keys := winding.conductor) is None:
        return Conductor()
    return Conductor(
        material=keys.material or "copper",
        type=keys.type,
        strand_width_m=_scaled(keys.strand_width, metres),
        strand_height_m=_scaled(keys.strand_height, metres),
        cable_strands=keys.cable_strands,
        bonded=keys.bonded,
        rounded=keys.rounded,
        covering=keys.covering,
        proof_stress_pa=_scaled(keys.proof_stress_mpa, 1e6),
    )


def _supports(winding: WindingKeys, metres: float) -> Supports:
    if (keys := winding.supports) is None:
        return Supports()
    return Supports(
        spacers=keys.spacers,
        spacer_width_m=_scaled(keys.spacer_width, metres),
        sticks=keys.sticks,
        stick_width_m=_scaled(keys.stick_width, metres),
        clamping_force_n=_scaled(keys.clamping_force_kn, 1e3),
        end_ring=keys.end_ring,
        end_insulation_m=_scaled(keys.end_insulation, metres),
        modulus_pa=_scaled(keys.modulus_mpa, 1e6),
    )
