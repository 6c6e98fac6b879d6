"""Writes FLD12's design as a commented design file."""

import json
import math
import textwrap
from collections.abc import Collection, Iterator
from pathlib import Path

from ampturn.design.fld12.deck import Deck, Layer, Segment
from ampturn.design.fld12.wiring import STACKING_FACTOR, Side, Wiring, outwards
from ampturn.design.limits import LIMITS
from ampturn.errors import InputError

_COMMENT_COLUMN = 34
_BETWEEN_PHASES = 0.08
"""The gap between two limbs' windings, over the limb's diameter. No leakage field depends on it."""
_ASSUMED = "assumed"


def design_text(deck: Deck, wiring: Wiring, roomy: Collection[str] | None) -> str:
    """`roomy` names the layers that have room for a duct; None while that is not known."""
    blocks = [_head(deck, wiring), _core(deck)]
    for layer in outwards(deck):
        blocks += [_winding(deck, wiring, layer, roomy), _conductor(layer), _supports(layer)]
    blocks += [_terminal(deck, wiring, side) for side in wiring.sides]
    blocks += [_taps(deck), _limits(deck)]
    return "\n\n".join(text for block in blocks if (text := "\n".join(block))) + "\n"


def _line(key: str, value: object, comment: str = "") -> str:
    return _commented(f"{key} = {_value(value)}", comment)


def _commented(text: str, comment: str) -> str:
    return f"{text:<{_COMMENT_COLUMN - 2}}  # {comment}" if comment else text


def _value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.9g}" if abs(value) < 1e9 else f"{value:.0f}"
    return json.dumps(value, ensure_ascii=False)


def _remark(text: str) -> list[str]:
    return textwrap.wrap(text, 98, initial_indent="# ", subsequent_indent="# ")


def _head(deck: Deck, wiring: Wiring) -> Iterator[str]:
    yield from _remark(
        "Imported from an input file of FLD12. A value marked as assumed was not in that file. To "
        "get a verdict from `ampturn assess`, fill in the keys that are commented out."
    )
    mirrored = ["The file held half of the window, which is mirrored here."] * deck.is_mirrored
    for note in (*mirrored, *wiring.notes):
        yield from _remark(note)
    options = [f"--peak-factor {deck.peak_factor * math.sqrt(2):.3g}"] * (
        1.42 < deck.peak_factor < 1.99
    )
    # The file's impedance is that of its own load, and the option's that of the two highest sides.
    is_main_pair = [bool(side.load_mva) for side in wiring.sides] == [True, True] + [False] * (
        len(wiring.sides) - 2
    )
    if deck.impedance_pu > 0 and is_main_pair:
        options.append(f"--impedance-pct {100 * deck.impedance_pu:.4g}")
    if options:
        yield f"# For the fault current that FLD12 takes, add {' '.join(options)}."
    title = "".join(filter(str.isprintable, deck.title))[:200]
    yield _line("name", title or Path(deck.source).stem)
    yield _line("rating_kva", wiring.rating_mva * 1e3)
    yield _line("frequency_hz", deck.frequency_hz)
    if wiring.vector_group:
        order = ", ".join(side.name for side in wiring.sides)
        yield _line("vector_group", wiring.vector_group, f"for {order}")
    yield _line("length_unit", deck.unit)
    if deck.tank_clearance > 0:
        yield _line("tank_clearance", deck.tank_clearance, "from the outermost winding")


def _core(deck: Deck) -> Iterator[str]:
    diameter, outer = deck.core_diameter, max(w.inner_radius + w.build for w in deck.layers)
    gap = _BETWEEN_PHASES * diameter
    yield "[core]"
    yield _line("type", {1: "single-phase-shell", 2: "two-limb", 3: "three-limb"}[deck.limbs])
    yield _line("limb_diameter", diameter)
    yield _line("window_height", deck.window_height)
    if deck.limbs == 1:
        yield _line("window_width", float(f"{outer + gap - diameter / 2:.3g}"), _ASSUMED)
    else:
        yield _line("limb_pitch", float(f"{2 * outer + gap:.4g}"), _ASSUMED)
    yield _line("yoke_height", diameter / 2 if deck.limbs == 1 else diameter, _ASSUMED)
    yield _line("steel", "grain-oriented", _ASSUMED)
    yield _line("stacking_factor", STACKING_FACTOR, _ASSUMED)


def _winding(
    deck: Deck, wiring: Wiring, layer: Layer, roomy: Collection[str] | None
) -> Iterator[str]:
    yield "[[windings]]"
    yield _line("name", layer.name)
    yield _line("inner_diameter", 2 * layer.inner_radius)
    yield _line("outer_diameter", 2 * (layer.inner_radius + layer.build))
    yield _line("parallel_paths", layer.groups)
    in_series = next(side.limbs_in_series for side in wiring.sides if layer in side.layers)
    if deck.limbs > in_series and deck.phases == 1:
        yield _line("limbs", "parallel")
    if roomy is None or layer.name in roomy:
        yield _line("ducts", "unknown", "there is room for one: give it, or [] if there is none")
    else:
        yield _line("ducts", [])
    yield _commented("segments = [", "heights count from the lower yoke")
    for segment in layer.segments:
        keys = _segment_keys(deck, layer, segment, in_series)
        yield f"    {{ {', '.join(f'{key} = {_value(value)}' for key, value in keys.items())} }},"
    yield "]"


def _segment_keys(deck: Deck, layer: Layer, segment: Segment, limbs: int) -> dict[str, float]:
    keys = {"bottom": segment.bottom, "top": segment.top, "turns": segment.turns * limbs}
    if idle := segment.turns - segment.active_turns:
        keys["idle_turns"] = idle * limbs
    if _has_disks(layer):
        keys["disks"] = _disks(layer, segment)
    if segment.turns and not segment.strands.is_integer():
        raise InputError(
            f"{deck.source}: layer {layer.number} has {segment.strands:g} strands in a turn. "
            "Give a whole number."
        )
    usual, own = _strand_keys(_usual(layer)), _strand_keys(segment)
    return keys | {key: own[key] for key in own if segment.turns and own[key] != usual[key]}


def _has_disks(layer: Layer) -> bool:
    return layer.spacers > 1 and not layer.is_foil


def _disks(layer: Layer, segment: Segment) -> int:
    """One for each row of strands. FLD12 knows no disks, and spreads the current over the gaps."""
    if not segment.turns:
        return 1
    rows = segment.turns * segment.strands / segment.across
    rows = min(rows + 0.5, (segment.top - segment.bottom) / segment.strand_height)
    return max(int(rows), 1)


def _usual(layer: Layer) -> Segment:
    return max(layer.segments, key=lambda segment: segment.turns)


def _strand_keys(segment: Segment) -> dict[str, float]:
    return {
        "strand_width": segment.strand_width,
        "strand_height": segment.strand_height,
        "strands": segment.strands,
        "strands_across": segment.across,
    }


def _conductor(layer: Layer) -> Iterator[str]:
    usual = _usual(layer)
    keys, height = _strand_keys(usual), usual.top - usual.bottom
    comments = {"strand_width": "radial", "strand_height": "axial", "strands": "in one turn"}
    yield "[windings.conductor]"
    yield _line("material", "aluminium" if layer.is_aluminium else "copper")
    if layer.is_foil:
        yield _line("type", "foil")
        if usual.strand_height < 0.9 * height:
            comments["strand_height"] = f"check it: the layer is {height:.5g} high"
    else:
        yield _line("type", "strand", f"{_ASSUMED}; or twin, or ctc with cable_strands")
    yield from (_line(key, value, comments.get(key, "")) for key, value in keys.items())
    yield _line("bonded", False, _ASSUMED)
    yield _commented("# proof_stress_mpa =", "Rp0.2")


def _supports(layer: Layer) -> Iterator[str]:
    yield "[windings.supports]"
    if _has_disks(layer):
        yield _line("spacers", layer.spacers)
        if layer.spacer_width > 0:
            yield _line("spacer_width", layer.spacer_width)
    yield _commented("# sticks =", "round the inside")
    yield "# stick_width ="
    yield _commented("# clamping_force_kn =", "on this layer, on one limb")


def _terminal(deck: Deck, wiring: Wiring, side: Side) -> Iterator[str]:
    yield "[[terminals]]"
    yield _line("name", side.name)
    lists = {"windings": side.layers, "shifting": side.shifting, "bucking": side.bucking}
    yield from (_line(key, [w.name for w in layers]) for key, layers in lists.items() if layers)
    yield _line("voltage_v", side.voltage_v)
    if wiring.is_load_balanced:
        yield _line("load_kva", side.load_mva * 1e3 + 0.0, "for the losses; negative flows in")
    if deck.system_gva > 0 and side is wiring.sides[0]:
        yield _line("system_mva", deck.system_gva * 1e3)
    else:
        yield _commented("# source = false", "if nothing behind it can feed a fault")


def _taps(deck: Deck) -> Iterator[str]:
    layers = [w for w in outwards(deck) if any(s.active_turns < s.turns for s in w.segments)]
    yield from _remark(
        "FLD12's file holds one tap position, which is tap 0 here, and another may be worse. If "
        "the unit has taps, remove any idle_turns and describe each tap changer. Name every "
        "segment that it can switch, and not only those that are idle now."
    )
    for layer in layers or outwards(deck)[-1:]:
        idle = {k: s for k, s in enumerate(layer.segments, 1) if s.active_turns < s.turns}
        is_spread = any(segment.active_turns for segment in idle.values())
        yield "# [[taps]]"
        yield f"# {_line('winding', layer.name)}"
        yield _commented("# segments =", f"idle now: {list(idle)}" if idle else "by their numbers")
        yield _commented("# turns =", "that it switches in each path, if not all of theirs")
        yield _commented("# steps =", "from none of those turns in circuit to all")
        yield _commented("# principal =", "steps in circuit now")
        yield f"# {_line('order', 'evenly' if is_spread else 'from-centre')}"


def _limits(deck: Deck) -> Iterator[str]:
    tallest = max(
        max(s.top for s in w.segments) - min(s.bottom for s in w.segments) for w in deck.layers
    )
    displacement_pct = 100 * deck.displacement / tallest
    if displacement_pct > LIMITS["axial_tolerance_pct"].value:
        yield "[limits]"
        yield _line("axial_tolerance_pct", round(displacement_pct, 4), "FLD12's displacement")
