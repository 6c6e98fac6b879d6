"""A side's line currents as sums of channels, however its CTs are wired."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

from ampturn.design.model import Design
from ampturn.errors import InputError
from ampturn.records.channel_sums import Sum, combine, parse_sum
from ampturn.records.record import Record
from ampturn.records.record_map import BY_VECTOR_GROUP, checked_joint

_NO_CT = ("", "-")
_JOINT_BY_LAG = {1: "AB", 5: "AC"}
"""By how many hours of the clock a star lags the delta, modulo a reversal. Ia − Ib leads Ia by one
hour, and Ia − Ic lags it by one."""


@dataclass(frozen=True)
class Wiring:
    """What one side's channels tell, before any ratio."""

    measured: tuple[Sum, ...]
    """As mapped: empty for a phase without a CT."""
    lines: tuple[Sum, ...]
    lacks_zero_sequence: bool = False
    spare_neutral: Sum | None = None
    """The neutral, if the lines do not rest on it."""
    notes: tuple[str, ...] = ()


def wiring(
    record: Record,
    design: Design,
    side: str,
    names: Sequence[int | str],
    joint: str | None,
    neutral: Sum | None,
) -> Wiring:
    """`names` are those of --channels, and `joint` that of --delta-cts."""
    measured, notes = _measured(record, design, side, names)
    if design.phases == 1:
        if joint:
            raise InputError(f"--delta-cts names {side}, but {design.name} has only one phase.")
        return Wiring(measured, measured, spare_neutral=neutral)
    derived = _derived_phase(measured, side)
    if derived is None and not joint:
        return Wiring(measured, measured, spare_neutral=neutral)
    lines = list(measured)
    if derived is not None:
        # The three add up to the neutral's current, or to nothing if they are differences.
        total = {} if joint else neutral or {}
        others = [(-1.0, weights) for k, weights in enumerate(measured) if k != derived]
        lines[derived] = combine((1, total), *others)
    if joint:
        joint, note = _joint(design, side, checked_joint(side, joint))
        lines = _out_of_delta(lines, joint, neutral or {})
        notes.append(note)
    if not neutral and design.terminal(side).earthed:
        notes.append(
            f"The CTs of {side} cannot show its zero sequence, so an earth fault there is seen "
            f"only in part. If the star point's current is recorded, add --neutral {side}=CHANNEL."
        )
    return Wiring(measured, tuple(lines), lacks_zero_sequence=not neutral, notes=tuple(notes))


def _measured(
    record: Record, design: Design, side: str, names: Sequence[int | str]
) -> tuple[tuple[Sum, ...], list[str]]:
    """One sum for each phase. It is empty where the phase has no CT."""
    texts, notes = [str(name).strip() for name in names], []
    if design.phases == 3 and len(texts) == 2 and not set(texts) & set(_NO_CT):
        notes.append(
            f"--channels {side} lists two channels. They are taken as phases A and C; "
            f"for A and B, write {side}={texts[0]},{texts[1]},-."
        )
        texts.insert(1, "")
    given = sum(text not in _NO_CT for text in texts)
    if len(texts) != design.phases or given < min(2, design.phases):
        other = f", or two as in {side}=1,,2" if design.phases == 3 else ""
        raise InputError(
            f"--channels {side} is {','.join(texts)!r}; {design.name} needs {design.phases} "
            f"channel(s), one for each phase{other}."
        )
    return tuple({} if text in _NO_CT else parse_sum(record, text) for text in texts), notes


def _derived_phase(measured: Sequence[Sum], side: str) -> int | None:
    """The phase that is only minus the sum of the others, whether it is blank or spelled out."""
    total = combine(*((1, weights) for weights in measured))
    uses = Counter(channel for weights in measured for channel in weights)
    # A channel serves in a second phase only to take it out again, as in 1,-1-2,2.
    for channel, count in uses.items():
        if count > 1 and (channel in total or not all(measured)):
            raise InputError(
                f"Channel {channel.number} ({channel.name}) is mapped twice in --channels {side}. "
                "Give each phase its own, or leave a phase without a CT blank."
            )
    if not all(measured):
        return measured.index({})
    if not total:
        return max(range(3), key=lambda k: len(measured[k]))
    if any(combine((1, a), (1, b)) == {} for a, b in combinations(measured, 2)):
        raise InputError(
            f"--channels {side} has one phase as the reverse of another, so a channel is mapped "
            "twice. Give each phase its own, or leave a phase without a CT blank."
        )
    return None


def _joint(design: Design, side: str, joint: str) -> tuple[str, str]:
    """Either "AB" or "AC", and a note that says which."""
    reason = ""
    if joint == BY_VECTOR_GROUP:
        star = design.terminal(side)
        deltas = [t for t in design.terminals if t.connection == "delta" and not t.buried]
        joints = {_JOINT_BY_LAG.get(round(star.clock - delta.clock) % 6, "") for delta in deltas}
        if star.connection != "star" or len(joints) != 1 or "" in joints:
            raise InputError(
                f"The vector group of {design.name} does not tell how the CTs of {side} are "
                f"joined. Write --delta-cts {side}=AB if the first channel is Ia − Ib, or "
                f"{side}=AC if it is Ia − Ic."
            )
        joint, reason = joints.pop(), ", which undoes the unit's phase shift"
    first = f"Ia − I{joint[1].lower()}"
    return joint, f"The CTs of {side} are taken as joined in delta with {first} first{reason}."


def _out_of_delta(differences: list[Sum], joint: str, neutral: Sum) -> list[Sum]:
    """3 Ia = (Ia − Ib) − (Ic − Ia) + In, or (Ia − Ic) − (Ib − Ia) + In, with In = Ia + Ib + Ic."""
    other = -1 if joint == "AB" else 1
    return [
        combine((1 / 3, differences[k]), (-1 / 3, differences[(k + other) % 3]), (1 / 3, neutral))
        for k in range(3)
    ]
