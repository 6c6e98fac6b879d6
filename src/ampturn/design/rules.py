"""What makes a design possible: its parts fit, and they refer to each other."""

import math
from collections.abc import Sequence

import numpy as np

from ampturn.design.core import Core, Tank
from ampturn.design.keys import MAX_PATHS, MAX_TAP_POSITIONS, MAX_TOTAL_DISKS, MAX_WINDINGS, METRES
from ampturn.design.limits import checked_overrides
from ampturn.design.model import Design
from ampturn.design.parts import Outline
from ampturn.design.typed import Problems
from ampturn.design.winding import Winding

MAX_SIZE_M = 30.0
MIN_SIZE_M = 1e-3
_SLACK_M = 1e-9


def check_geometry(
    core: Core | None, windings: Sequence[Winding], tank: Tank | None, problems: Problems, unit: str
) -> None:
    """Add every part that does not fit, with lengths in `unit`."""
    fit = _Fit(problems, unit)
    for k, winding in enumerate(windings):
        fit.winding(winding, windings[:k])
        fit.supports(winding)
        if core:
            fit.in_core(winding, core)
    if core:
        fit.size(core)
    if core and tank and windings:
        fit.tank(tank, core, max((w.outside for w in windings), key=lambda o: o.perimeter_m))
    if (disks := sum(w.disks for w in windings)) > MAX_TOTAL_DISKS:
        problems.add("", "windings", f"have {disks} disks, over the limit of {MAX_TOTAL_DISKS}.")
    if len(windings) > MAX_WINDINGS or sum(len(w.path_disks) for w in windings) > MAX_PATHS:
        rule = f"{MAX_WINDINGS} layers or {MAX_PATHS} paths. A layer of foil counts as 16 paths."
        problems.add("", "windings", f"have more than {rule}")


class _Fit:
    def __init__(self, problems: Problems, unit: str) -> None:
        self.add = problems.add
        self.unit = unit

    def show(self, length_m: float) -> str:
        return f"{length_m / METRES[self.unit]:.6g} {self.unit}"

    def size(self, core: Core) -> None:
        sizes = {"limb": core.limb_width_m, "window_height": core.window_height_m}
        sizes |= {"window": core.window_width_m, "yoke_height": core.yoke_height_m}
        for key, size in sizes.items():
            if size > MAX_SIZE_M or 0 < size < MIN_SIZE_M:
                rule = f"outside {MIN_SIZE_M:g} to {MAX_SIZE_M:g} m. Check length_unit."
                self.add("core", key, f"measures {self.show(size)}, {rule}")
                return

    def winding(self, w: Winding, earlier: Sequence[Winding]) -> None:
        place, inner = f"winding {w.name}", self.show(2 * w.inner_radius_m)
        if w.outer_radius_m <= w.inner_radius_m:
            self.add(
                place,
                "outer_diameter",
                f"is {self.show(2 * w.outer_radius_m)}, but must exceed inner_diameter, {inner}.",
            )
        for other in earlier:
            beside = (
                w.disk_bottom_m[-1] < other.disk_top_m[0] - _SLACK_M
                and other.disk_bottom_m[-1] < w.disk_top_m[0] - _SLACK_M
            )
            if w.outer_radius_m <= other.inner_radius_m and (beside or not w.part_of):
                remedy = "List windings from the core outwards."
                self.add(place, "inner_diameter", f"is {inner}, inside {other.name}. {remedy}")
            elif beside and (w.outline or other.outline):
                self.clears(w, other.outside, other.name)
            elif beside and w.inner_radius_m < other.outer_radius_m - _SLACK_M:
                self.add(
                    place,
                    "inner_diameter",
                    f"is {inner}, but {other.name} extends to "
                    f"{self.show(2 * other.outer_radius_m)}. "
                    f"Windings cannot overlap: increase it, or make {other.name} thinner.",
                )

    def clears(self, w: Winding, inner: Outline, name: str) -> None:
        if (gap_m := w.inside.clearance_m(inner)) < -_SLACK_M:
            rule = (
                f"cuts {self.show(-gap_m)} into {name}. Increase its size, or sharpen its corners."
            )
            self.add(f"winding {w.name}", "inner_width" if w.outline else "inner_diameter", rule)

    def in_core(self, w: Winding, core: Core) -> None:
        place, width, corner = f"winding {w.name}", core.limb_width_m, 2 * core.outline.corner_m
        across = math.hypot(width - corner, core.limb_depth_m - corner) + corner
        if w.outline:
            self.clears(w, core.outline.grown(1e-5), "the limb")
        elif 2 * w.inner_radius_m <= across:
            is_about_half = 0.5 * across < 2 * w.inner_radius_m < 0.8 * across
            remedy = "give its diameter, not its radius" if is_about_half else "increase it"
            self.add(
                place,
                "inner_diameter",
                f"is {self.show(2 * w.inner_radius_m)}, but the limb measures {self.show(across)} "
                f"across. A winding must clear the limb: {remedy}.",
            )
        rooms = {"the limb pitch": core.limb_pitch_m} if len(core.limb_centres_m) > 1 else {}
        if core.return_limb_width_m > 0:
            rooms["the window at the return limb"] = width + 2 * core.return_window_width_m
        for name, room in rooms.items():
            if w.outside.width_m > room - _SLACK_M:
                self.add(
                    place,
                    "outer width" if w.outline else "outer_diameter",
                    f"is {self.show(w.outside.width_m)}, but {name} leaves room for less than "
                    f"{self.show(room)}. Make the winding thinner, or the window wider.",
                )
        top, bottom = w.disk_top_m[0], w.disk_bottom_m[-1]
        if max(top, -bottom) > core.window_height_m / 2 + _SLACK_M:
            offset = f" at an axial_offset of {self.show((top + bottom) / 2)}"
            self.add(
                place,
                "height",
                f"{'is' if w.is_layer else 'of its disks and spacers is'} {self.show(top - bottom)}"
                f"{offset if abs(top + bottom) > _SLACK_M else ''}, which does not fit the "
                f"window_height of {self.show(core.window_height_m)}. "
                "Shorten the winding, or raise the window.",
            )

    def supports(self, w: Winding) -> None:
        place, held, strand = f"winding {w.name}", w.supports, w.conductor
        round_m = 2 * math.pi * w.inner_radius_m
        for key, count, width in (
            ("spacer_width", held.spacers, held.spacer_width_m),
            ("stick_width", held.sticks, held.stick_width_m),
        ):
            if count and width and count * width >= round_m:
                self.add(
                    f"{place}: supports",
                    key,
                    f"is {self.show(width)}, but {count} of them do not fit in the inner "
                    f"circumference of {self.show(round_m)}. Use fewer, or narrower ones.",
                )
        if strand.cable_strands and strand.type not in ("ctc", None):
            self.add(f"{place}: conductor", "cable_strands", 'is given, but type is not "ctc".')
        if held.spacers and w.is_layer:
            remedy = "Remove it, or give disks, disk_height and spacer in place of height."
            self.add(f"{place}: supports", "spacers", f"is given for a layer winding. {remedy}")
        across = strand.strands_across
        if across and across * (strand.strand_width_m or 0) > w.build_m + _SLACK_M > 0:
            rule = f"but so many do not fit in the build of {self.show(w.build_m)}."
            self.add(f"{place}: conductor", "strands_across", f"is {across:g}, {rule}")
        height = w.height_m if w.is_layer else w.disk_height_m.max()
        for key, size, room in (
            ("strand_width", strand.strand_width_m, w.build_m),
            ("strand_height", strand.strand_height_m, height),
        ):
            if size and size > room + _SLACK_M > 0:
                rule = f"but the winding has room for {self.show(room)}. Check its unit."
                self.add(f"{place}: conductor", key, f"is {self.show(size)}, {rule}")

    def tank(self, tank: Tank, core: Core, coil: Outline) -> None:
        end = core.limb_width_m / 2 + core.return_window_width_m + core.return_limb_width_m
        needs = {
            "length": (tank.length_m, 2 * (core.limb_centres_m[-1] + max(end, coil.width_m / 2))),
            "width": (tank.width_m, coil.depth_m),
            "height": (tank.height_m, core.window_height_m + 2 * core.yoke_height_m),
        }
        for key, (size, need) in needs.items():
            if size <= need:
                rule = f"but the core and windings take {self.show(need)}. Increase it."
                self.add("tank", key, f"is {self.show(size)}, {rule}")


def check_structure(design: Design, problems: Problems) -> None:
    """Add what a design file cannot get wrong, but a damaged stored design can."""
    core, names = design.core, [w.name for w in design.windings]
    table = [(0.0, *core.steel.h_a_per_m), (0.0, *core.steel.b_t)]
    sizes = [core.limb_width_m, core.limb_depth_m, core.window_width_m, core.yoke_height_m]
    sound = {
        "rating": min(design.rating_va, design.frequency_hz) > 0,
        "core": min(sizes) > 0 and 0 < core.stacking_factor <= 1,
        "steel": len(table[0]) == len(table[1]) > 1
        and bool((np.diff(table) > 0).all())
        and table[1][-1] < 100,
        "windings": 0 < len(set(names)) == len(names) <= MAX_WINDINGS
        and all(map(_is_sound, design.windings)),
        "terminals": all(
            t.windings and set(t.windings) <= set(names) and t.voltage_v > 0
            for t in design.terminals
        ),
        "parallel": all(set(branch) <= set(names) for g in design.parallel for branch in g),
        "taps": _has_sound_taps(design),
    }
    checked_overrides(dict(design.limits), problems)
    for key in (key for key, holds in sound.items() if not holds):
        problems.add("", key, "holds impossible values.")


def _is_sound(w: Winding) -> bool:
    lists: tuple = (w.disk_top_m, w.disk_bottom_m, w.disk_turns, w.wound_turns or w.disk_turns)
    lists += (w.idle_turns or w.disk_turns,)
    if {len(values) for values in lists} != {w.disks} or not w.disks:
        return False
    falls = -np.diff(np.column_stack(lists[:2]).ravel())
    given = [*vars(w.supports).values(), *vars(w.conductor).values()]
    return bool(
        falls[::2].min() > 0
        and falls.min() > -_SLACK_M
        and min(*w.disk_turns, w.resistance_ohm) >= 0
        and max(lists[3]) > 0
        and 0 < w.copper_fill <= 1
        and all(run.start < run.stop for run in w.path_disks)
        and all(value > 0 for value in given if type(value) in (int, float))
    )


def _has_sound_taps(design: Design) -> bool:
    disks = {w.name: w.disks for w in design.windings}
    are_sound = all(
        0 <= taps.principal <= taps.steps > 0
        and name in disks
        and len(taps.own_sections) in (0, len(taps.windings))
        and all(1 <= first <= last <= disks[name] for first, last in taps.sections_of(name))
        for taps in design.taps
        for name in taps.windings
    )
    positions = math.prod(len(taps.positions) for taps in design.taps if are_sound)
    return are_sound and positions <= MAX_TAP_POSITIONS and design.tap in design.tap_positions


def require_fit(design: Design) -> None:
    """Refuse a design whose parts do not fit, as `dataclasses.replace` can make."""
    if design.source is None:  # Reading a file has checked the rest.
        problems = Problems()
        check_geometry(design.core, design.windings, design.tank, problems, "mm")
        problems.raise_any(design.name)
