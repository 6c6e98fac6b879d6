"""From a record to its entry in a ledger."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from ampturn.design.parts import Tap
from ampturn.errors import AmpturnError
from ampturn.files.identity import identity
from ampturn.mechanics.fatigue import SNCurve
from ampturn.records.channels import ChannelMap, RecordMap, line_currents, named_mapping
from ampturn.records.ledger import Entry, Ledger, Outcome
from ampturn.records.reading import read_record
from ampturn.records.record import Record
from ampturn.studies.replay.effect import Effect, UnitModels
from ampturn.studies.replay.summary import summarise
from ampturn.studies.unit import Unit, checked_design, design_of, fault_model, open_unit
from ampturn.threads import one_thread
from ampturn.twin import Twin

Ratios = Mapping[str, float]


@dataclass(frozen=True, eq=False)
class Replay:
    """One record, replayed."""

    entry: Entry
    effect: Effect
    curve: SNCurve
    ledger_status: str | None = None

    def to_json(self) -> dict[str, Any]:
        ledger = self.ledger_status and {"status": self.ledger_status, "number": self.entry.number}
        return entry_json(self.entry) | {"ledger": ledger, "sn_curve": asdict(self.curve)}


def entry_json(entry: Entry) -> dict[str, Any]:
    """An event as the commands and the service give it."""
    notes = list(dict.fromkeys([*entry.origin["notes"], *entry.outcome.summary["notes"]]))
    start = entry.start and entry.start.isoformat()
    return {**entry.origin, "start": start, **entry.outcome.summary, "notes": notes}


def peak_hoop_mpa(summary: Mapping[str, Any]) -> float:
    """The largest size of hoop stress in an event's result."""
    return max(abs(peak["peak_hoop_stress_mpa"]) for peak in summary["windings"].values())


class Replayer:
    """Replays any number of records on one unit."""

    def __init__(self, unit: Unit, model: str | None = None, curve: SNCurve | None = None) -> None:
        unit = open_unit(unit)
        self.design, self.curve = design_of(unit), curve or SNCurve()
        self.model = fault_model(unit, model)
        self.models = UnitModels(unit, self.model, self.curve)
        self.settings = {
            "design": self.design.at_tap(0).to_dict(),
            "model": self.model,
            "curve": asdict(self.curve),
        }
        """What a ledger keeps, to compute its events afresh."""
        self.basis = identity(self.settings, _recipe(unit), self.models.inrush_model)
        """Changes whenever a stored result would."""

    def replay(
        self,
        record: Record | str | Path,
        channels: ChannelMap | None = None,
        *,
        ct_ratios: Ratios | None = None,
        tap: Tap | None = None,
        ledger: Ledger | None = None,
    ) -> Replay:
        record = record if isinstance(record, Record) else read_record(record)
        channels, ct_ratios, notes = self._mapping(record, channels, ct_ratios or {}, ledger)
        lines, flaws = line_currents(record, self.design, RecordMap(channels, ct_ratios))
        try:
            with one_thread():
                effect = self.models.effect(lines, tap)
        except AmpturnError as error:
            raise type(error)(" ".join([f"{record.source}: {error}", *flaws])) from error
        origin = {
            "record": Path(record.source).name,
            "station": record.station,
            "device": record.device,
            "channels": {side: list(map(str, names)) for side, names in channels.items()},
            "ct_ratios": dict(ct_ratios),
            "tap": effect.twin.design.tap,
            "tap_given": tap is not None,
            "length_s": float(record.time_s[-1]),
            "notes": notes + flaws,
        }
        entry = Entry(record.digest, record.start, _recorder(record), origin, self.outcome(effect))
        if ledger is None:
            return Replay(entry, effect, self.curve)
        number, status = ledger.add(entry, lines)
        return Replay(replace(entry, number=number), effect, self.curve, status)

    def outcome(self, effect: Effect) -> Outcome:
        summary = summarise(effect, self.models.impedance_pu)
        return Outcome(self.basis, summary, effect.damage)

    def _mapping(
        self, record: Record, channels: ChannelMap | None, ratios: Ratios, ledger: Ledger | None
    ) -> tuple[ChannelMap, Ratios, list[str]]:
        """The channels given; or else the ledger's for this recorder; or else those that the
        channels' names spell out. A note says which."""
        if channels:
            return channels, ratios, []
        if not (known := ledger and ledger.known_origin(record.digest, _recorder(record))):
            named, note = named_mapping(record, self.design)
            return named.channels, ratios, [note]
        ratios = ratios or known["ct_ratios"]
        listed = [f"{side}={','.join(names)}" for side, names in known["channels"].items()]
        listed += [f"CT ratio of {side} {ratio:g}" for side, ratio in ratios.items()]
        note = f"Channels are as the ledger has them for this recorder: {'; '.join(listed)}."
        return known["channels"], ratios, [note]


def run_replay(
    unit: Unit,
    record: Record | str | Path,
    channels: ChannelMap | None = None,
    *,
    ct_ratios: Ratios | None = None,
    model: str | None = None,
    tap: Tap | None = None,
    curve: SNCurve | None = None,
) -> Replay:
    """Replay one record. `channels` gives each measured terminal's line currents."""
    checked_design(opened := open_unit(unit))
    return Replayer(opened, model, curve).replay(record, channels, ct_ratios=ct_ratios, tap=tap)


def _recipe(unit: Any) -> list[Any] | None:
    """How a twin differs from the one that its design and model give; None if it does not."""
    if not isinstance(unit, Twin):
        return None
    is_plain = unit.solver.refinement == 1 and [r.kind for r in unit.regimes] == ["leakage"]
    return None if is_plain else [unit.solver.refinement, unit.energised, unit.accuracy]


def _recorder(record: Record) -> str:
    """A mapping and its CT ratios carry over only to a file of the same channels and scales."""
    channels = [(c.name, c.unit, c.ratio, c.is_stored_primary) for c in record.channels]
    labels = [record.station, record.device, *channels]
    return hashlib.sha256(json.dumps(labels).encode()).hexdigest()[:16]
