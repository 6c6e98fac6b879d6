"""From `[taps]` to tap changers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ampturn.design.assemble.disks import Disks, are_apart
from ampturn.design.keys import MAX_TAP_POSITIONS, TapKeys
from ampturn.design.parts import Taps
from ampturn.design.typed import Problems
from ampturn.design.winding import Winding

Sections = tuple[tuple[int, int], ...]


def assemble_taps(
    listed: Sequence[TapKeys],
    windings: Sequence[Winding],
    disks: Mapping[str, Disks],
    limbs: int,
    problems: Problems,
) -> tuple[Taps, ...]:
    """The tap changers; none unless all are sound. `disks` is by the file's names of windings."""
    changers = []
    for number, keys in enumerate(listed, 1):
        place = _place(keys.name if keys else None, number, len(listed))
        own = keys and _switched_windings(keys, windings, place, problems)
        if own and not problems.concern(place):
            changers.append(_changer(keys, own, disks, limbs, place, problems))
    if len(changers) < len(listed) or problems.concern("tap"):
        return ()
    for w in windings:
        own_changers = [taps for taps in changers if w.name in taps.windings]
        runs = [run for taps in own_changers for run in taps.sections_of(w.name) or [(1, w.disks)]]
        are_apart(runs, w.disks, "taps", "sections", problems)
    if (count := math.prod(len(taps.positions) for taps in changers)) > MAX_TAP_POSITIONS:
        problems.add("taps", "steps", f"give {count} positions, over {MAX_TAP_POSITIONS}.")
    return () if problems.concern("tap") else tuple(changers)


def _place(name: str | None, number: int, changers: int) -> str:
    """How a message names a tap changer."""
    return "taps" if changers == 1 else f"tap {name or number}"


def _switched_windings(
    keys: TapKeys, windings: Sequence[Winding], place: str, problems: Problems
) -> list[Winding]:
    if (keys.winding is None) == (keys.windings is None):
        problems.add(place, "winding", "must be given, or else windings, but not both.")
        return []
    own = []
    for name in keys.windings or (keys.winding,):
        found = [w for w in windings if name in (w.name, w.part_of)]
        if not found:
            names = ", ".join(str(w.name) for w in windings)
            problems.add(place, "winding", f"is {name!r}, but the windings are {names}.")
        own += found
    if any(w.is_foil for w in own) and keys.order != "evenly":
        rule = 'is a foil, whose turns leave the circuit over their whole height: order = "evenly".'
        problems.add(place, "winding", rule)
    return own


def _changer(
    keys: TapKeys,
    own: list[Winding],
    disks: Mapping[str, Disks],
    limbs: int,
    place: str,
    problems: Problems,
) -> Taps:
    each = [_sections(keys, w, disks[w.part_of or w.name], place, problems) for w in own]
    switched = 0.0
    for w, sections in zip(own, each, strict=True):
        are_apart(sections, w.disks, place, "sections", problems)
        live = np.array(w.disk_turns)
        turns = [live[first - 1 : last].sum() for first, last in sections or [(1, w.disks)]]
        if 0 in turns:
            problems.add(place, "sections", "must each hold some turns.")
        if (w.part_of or w.name) == (own[0].part_of or own[0].name):
            switched += float(sum(turns)) * limbs
    if keys.turns and keys.turns > switched * (1 + 1e-9):
        problems.add(place, "turns", f"is {keys.turns:g}, but only {switched:g} lie there.")
    share = min(keys.turns / switched, 1.0) if keys.turns and switched else 1.0
    names, principal = tuple(w.name for w in own), _principal(keys, place, problems)
    taps = Taps(
        names, each[0], keys.steps, principal, keys.reversing, keys.order, share, keys.name or ""
    )
    return replace(taps, own_sections=tuple(each)) if len(set(each)) > 1 else taps


def _sections(
    keys: TapKeys, winding: Winding, stack: Disks, place: str, problems: Problems
) -> Sections:
    if not keys.segments:
        runs = [slice(0, winding.disks)] if winding.is_foil else winding.path_disks
        return keys.sections or tuple((run.start + 1, run.stop) for run in runs)
    count = len(stack.segments)
    if keys.sections or not all(1 <= number <= count for number in keys.segments):
        rule = f"but {winding.name} has {count} segments. They stand in place of sections."
        problems.add(place, "segments", f"is {list(keys.segments)}, {rule}")
        return ()
    return tuple(stack.segments[number - 1] for number in keys.segments)


def _principal(keys: TapKeys, place: str, problems: Problems) -> int:
    principal = keys.principal
    if keys.reversing and (keys.sections or keys.segments or keys.turns or principal):
        rule = "switches a whole winding, with none of it in circuit at the principal tap."
        problems.add(place, "reversing", f"{rule} Remove sections, turns and principal.")
    elif principal is None and keys.steps % 2 and not keys.reversing:
        problems.add(place, "principal", f"is missing, and {keys.steps} steps have no middle.")
    elif principal is not None and principal > keys.steps:
        problems.add(place, "principal", f"is {principal}, but there are {keys.steps} steps.")
    if principal is None:
        return 0 if keys.reversing else keys.steps // 2
    return principal
