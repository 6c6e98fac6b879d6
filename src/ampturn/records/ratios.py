"""From a channel's values to primary amperes or volts."""

from collections.abc import Mapping

from ampturn.design.model import Design
from ampturn.errors import InputError
from ampturn.records.channel_sums import listing
from ampturn.records.record import Channel, Record

NEUTRAL, VOLTAGES = ".N", ".V"
"""What follows a side's name in the key of its neutral's ratio, and its voltages'."""
MAX_RATIO = 1e6


def by_key(ratios: Mapping[str, float], design: Design) -> dict[str, float]:
    """The given ratios, under keys that spell each side as the design does."""
    keyed = {}
    names = {terminal.name.casefold() for terminal in design.terminals}
    for key, ratio in ratios.items():
        has_suffix = key[-2:].upper() in (NEUTRAL, VOLTAGES) and key.casefold() not in names
        side, suffix = (key[:-2], key[-2:].upper()) if has_suffix else (key, "")
        if not 1 <= ratio <= MAX_RATIO:
            raise InputError(f"The CT ratio of {key} is {ratio:g}; it must be from 1 to 1e6.")
        keyed[design.terminal(side).name + suffix] = ratio
    return keyed


def to_primary(record: Record, channel: Channel, unit: str, key: str, ratio: float | None) -> float:
    """The factor still to apply. A given ratio replaces the one that the file states."""
    which = f"{record.source}: channel {channel.number} ({channel.name})"
    quantity, maker, example, plural = (
        ("current", "CT", "1200/5", "amperes")
        if unit == "A"
        else ("voltage", "VT", "132000/110", "volts")
    )
    if channel.unit not in (unit, ""):
        raise InputError(
            f"{which} is in {channel.unit}, so it is no {quantity}. {listing(record, unit)}"
        )
    if ratio is not None:
        return 1.0 if ratio == 1 and channel.is_stored_primary else ratio / channel.ratio
    if not channel.is_primary:
        lack = f"has no {maker} ratio, and may be secondary" if channel.unit else "has no unit"
        raise InputError(
            f"{which} {lack}. Give the ratio, as in --ct-ratio {key}={example}, "
            f"or --ct-ratio {key}=1 if the values are primary {plural}."
        )
    return 1.0
