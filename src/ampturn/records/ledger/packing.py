"""A record as bytes: a JSON header, then its times and each channel's values."""

import json
import re
from dataclasses import asdict, fields, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from ampturn.records.channels import RecordMap
from ampturn.records.record import Channel, Record, Status

MAX_WHOLE_BYTES = 16 << 20
"""Of a larger record, a ledger keeps only the mapped channels: a station's recorder may hold
hundreds that belong to other units. This is 24 channels for 36 s at 4,800 Hz."""

_MARK = b"REC2"
_TIME, _VALUE = np.dtype("<f8"), np.dtype("<f4")


def as_kept(record: Record, mapping: RecordMap) -> Record:
    """The record, or only the channels that `mapping` may name if it is too large."""
    if len(record.time_s) * len(record.channels) * _VALUE.itemsize <= MAX_WHOLE_BYTES:
        return record
    names = [*mapping.neutrals.values()]
    for phases in (*mapping.channels.values(), *mapping.voltages.values()):
        names += phases
    text = " ".join(map(str, names))
    numbers = re.findall(r"\b\d+\b", text)
    mapped = tuple(
        channel
        for channel in record.channels
        if str(channel.number) in numbers or _letters(channel.name) in _letters(text)
    )
    note = f"The ledger keeps {len(mapped)} of this large record's {len(record.channels)} channels."
    return replace(record, channels=mapped, notes=(*record.notes, note))


def packed(record: Record) -> bytes:
    header = _plain(record, "time_s") | {
        "source": Path(record.source).name,
        "start": record.start and record.start.isoformat(),
        "channels": [_plain(channel, "values") for channel in record.channels],
        "statuses": [asdict(status) for status in record.statuses],
    }
    text = json.dumps([len(record.time_s), header], default=lambda value: value.tolist()).encode()
    values = (channel.values.astype(_VALUE).tobytes() for channel in record.channels)
    times = record.time_s.astype(_TIME).tobytes()
    return b"".join([_MARK, len(text).to_bytes(4), text, times, *values])


def is_packed(content: bytes) -> bool:
    return content.startswith(_MARK)


def unpacked(content: bytes) -> Record:
    times_at = 8 + int.from_bytes(content[4:8])
    samples, header = json.loads(content[8:times_at])
    time_s = np.frombuffer(content, _TIME, samples, times_at).copy()
    values = np.frombuffer(content, _VALUE, offset=times_at + time_s.nbytes).reshape(-1, samples)
    channels = zip(header["channels"], values.astype(float), strict=True)
    parts: dict[str, Any] = {
        "time_s": time_s,
        "start": header["start"] and datetime.fromisoformat(header["start"]),
        "channels": tuple(Channel(**_tuples(labels), values=own) for labels, own in channels),
        "statuses": tuple(Status(**_tuples(status)) for status in header["statuses"]),
    }
    return Record(**_tuples(header) | parts)


def _plain(instance: Record | Channel, without: str) -> dict[str, Any]:
    return {f.name: getattr(instance, f.name) for f in fields(instance) if f.name != without}


def _tuples(data: dict[str, Any]) -> dict[str, Any]:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in data.items()}


def _letters(text: str) -> str:
    return "".join(text.casefold().split())
