"""Which mapping a record gets when its user gives none, or only a part."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

from ampturn.design import Design
from ampturn.errors import InputError
from ampturn.records.channels import ChannelMap, RecordMap, named_mapping
from ampturn.records.ledger import Entry
from ampturn.records.record import Record

_UNNAMED = (
    "Its file names no station or device, so it takes no other file's mapping. Give --channels; "
    "with --recorder NAME, the ledger remembers them for that recorder."
)


def as_record_map(
    channels: ChannelMap | RecordMap | None, ct_ratios: Mapping[str, float] | None = None
) -> RecordMap:
    mapping = channels if isinstance(channels, RecordMap) else RecordMap(channels or {})
    return overlaid(mapping, RecordMap(ct_ratios=ct_ratios or {}))


def mapping_json(mapping: RecordMap) -> dict[str, Any]:
    """With each channel as text, whether it was given as a number or as a name."""

    def texts(by_side: ChannelMap) -> dict[str, list[str]]:
        return {side: list(map(str, names)) for side, names in by_side.items()}

    return {f.name: dict(getattr(mapping, f.name)) for f in fields(mapping)} | {
        "channels": texts(mapping.channels),
        "neutrals": {side: str(name) for side, name in mapping.neutrals.items()},
        "voltages": texts(mapping.voltages),
    }


def overlaid(mapping: RecordMap, given: RecordMap) -> RecordMap:
    """Given channels start afresh. Any other option changes only its own side."""
    if given.channels:
        return given
    changed = {}
    for name in (f.name for f in fields(given)):
        ours, theirs = getattr(mapping, name), getattr(given, name)
        replaced = {side.casefold() for side in theirs}
        changed[name] = {s: v for s, v in ours.items() if s.casefold() not in replaced} | {**theirs}
    return replace(mapping, **changed)


def chosen_mapping(
    record: Record, design: Design, given: RecordMap, teacher: Entry | None
) -> tuple[RecordMap, list[str]]:
    """The channels given; or else the ledger's for this recorder; or else those that the channels'
    names spell out. A note says which.

    `teacher` holds the latest mapping that a user gave for files like this one.
    """
    if given.channels:
        return given, []
    if teacher and not teacher.is_anonymous and not teacher.is_removed:
        mapping = overlaid(teacher.mapping, given)
        note = f"Channels are as the ledger has them for this recorder: {mapping.describe()}."
        return mapping, [note]
    why_not = _UNNAMED if teacher and teacher.is_anonymous else "Give --channels."
    try:
        named, note = named_mapping(record, design)
    except InputError as error:
        if teacher and teacher.is_anonymous:
            raise InputError(f"{error}\n{why_not}") from error
        raise
    mapping = overlaid(named, given)
    if teacher is None or mapping_json(mapping) == mapping_json(teacher.mapping):
        return mapping, [note]
    other = f"no. {teacher.number}, with the same channels, has {teacher.mapping.describe()}"
    if teacher.is_remapped:  # The names may be the very mistake that was corrected.
        removed = ", and was then removed" * teacher.is_removed
        raise InputError(f"{record.source}: {other} by a correction{removed}. {why_not}")
    return mapping, [note, f"In the ledger, {other}. {why_not}"]
