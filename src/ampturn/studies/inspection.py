"""What a record holds, and how its channels might be mapped."""

from pathlib import Path
from typing import Any

from ampturn.records.channels import suggest_groups
from ampturn.records.reading import read_record


def inspect_record(path: str | Path) -> dict[str, Any]:
    """The channels with their peaks, what is wrong with the file, and the likely sets of phases."""
    record = read_record(path)
    currents = [channel for channel in record.channels if channel.unit == "A"]
    notes = [*record.notes, *record.describe_timing(currents)]
    notes += [note for channel in record.channels for note in record.describe_missing(channel)]
    if unsure := [str(channel.number) for channel in currents if not channel.is_primary]:
        notes.append(
            f"The file gives no CT ratio for channel(s) {', '.join(unsure)}, so their peaks are as "
            "stored. `replay` asks for --ct-ratio."
        )
    if not currents:
        notes.append("The record has no current channel: none has A or kA as its unit.")
    if record.is_filtered:
        notes.append(
            "The samples have passed the relay's one-cycle filter, and are scaled to RMS. Their "
            "peaks are as stored: the true ones are √2 times these, plus any offset."
        )
    return {
        "record": str(path),
        "station": record.station,
        "device": record.device,
        "start": record.start and record.start.isoformat(),
        "frequency_hz": record.frequency_hz,
        "samples": len(record.time_s),
        "length_s": float(record.time_s[-1]),
        "filtered": record.is_filtered,
        "channels": [
            {
                "number": channel.number,
                "name": channel.name,
                "unit": channel.unit,
                "peak": record.peak(channel),
                "primary": channel.is_primary,
            }
            for channel in record.channels
        ],
        "statuses": [
            {"name": s.name, "starts_on": s.starts_on, "changes_s": list(s.changes_s)}
            for s in record.statuses
            if s.changes_s
        ],
        "suggested": [group.describe() for group in suggest_groups(record)],
        "notes": notes,
    }
