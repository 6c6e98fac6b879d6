"""From a record to its result, and to its entry in a ledger."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ampturn.design.parts import Tap
from ampturn.errors import AmpturnError
from ampturn.files.identity import identity
from ampturn.mechanics.fatigue import CurveChoice, WindingCurves
from ampturn.records.channels import ChannelMap, RecordMap, line_currents
from ampturn.records.ledger import Entry, Ledger, Outcome
from ampturn.records.ledger.entries import outline_of, recorder_of
from ampturn.records.reading import read_record
from ampturn.records.record import Record
from ampturn.studies.replay.effect import Effect, UnitModels
from ampturn.studies.replay.filing import Computed, Prepared, Status, file_prepared, prepare
from ampturn.studies.replay.mapping import as_record_map, chosen_mapping, mapping_json
from ampturn.studies.replay.merged import entry_json, peak_hoop_mpa
from ampturn.studies.replay.recognition import Job
from ampturn.studies.replay.summary import summarise
from ampturn.studies.unit import Unit, checked_design, design_of, fault_model, open_unit
from ampturn.threads import one_thread
from ampturn.twin import Twin

__all__ = ["Replay", "Replayer", "entry_json", "peak_hoop_mpa", "run_replay"]

Ratios = Mapping[str, float]

_VERDICTS = ("pass", "incomplete", "fail")


@dataclass(frozen=True, eq=False)
class Replay:
    """One record, replayed."""

    entry: Entry
    effect: Effect
    curve: WindingCurves
    ledger_status: Status | None = None
    event_verdict: str | None = None
    """In the ledger, where another recording of the same fault may show worse."""
    ledger_notes: tuple[str, ...] = ()
    """What it replaced or joined there. The entry's notes hold these too."""

    def to_json(self) -> dict[str, Any]:
        ledger = self.ledger_status and {
            "status": self.ledger_status,
            "number": self.entry.event,
            "recording": self.entry.number,
            "verdict": self.event_verdict,
            "notes": list(self.ledger_notes),
        }
        curves = self.curve.to_json(self.effect.twin.design, self.entry.outcome.damage)
        return entry_json(self.entry) | {"ledger": ledger} | curves


class Replayer:
    """Replays any number of records on one unit."""

    def __init__(self, unit: Unit, model: str | None = None, curve: CurveChoice = None) -> None:
        unit = open_unit(unit)
        self.design = design_of(unit)
        self.curve = WindingCurves.of(self.design, curve)
        self.model = fault_model(unit, model)
        self.models = UnitModels(unit, self.model, self.curve)
        self.settings: dict[str, Any] = {
            "design": self.design.at_tap(0).to_dict(),
            "model": self.model,
            "curve": dict(self.curve.overrides),
        }
        """What a ledger keeps, to compute its events afresh."""
        self.basis = identity(self.settings, _recipe(unit), self.models.inrush.model)
        """Changes whenever a stored result would."""

    def replay(
        self,
        record: Record | str | Path,
        channels: ChannelMap | RecordMap | None = None,
        *,
        ct_ratios: Ratios | None = None,
        tap: Tap | None = None,
        ledger: Ledger | None = None,
        recorder: str = "",
    ) -> Replay:
        """`recorder` names the source of a file that names none, so that a ledger can remember its
        mapping."""
        asked = asked_job(record, as_record_map(channels, ct_ratios), tap, recorder)
        if ledger is None:
            mapping, notes = chosen_mapping(asked.record, self.design, asked.mapping, None)
            computed = self.compute(replace(asked, mapping=mapping, notes=tuple(notes)))
            return Replay(computed.entry, computed.effect, self.curve)
        prepared = self.prepare(ledger, asked)
        with ledger.transaction(write=prepared.filing.writes):
            return self.file(ledger, prepared)

    def prepare(self, ledger: Ledger, asked: Job) -> Prepared:
        return prepare(ledger, self.design, self.compute, asked)

    def file(self, ledger: Ledger, prepared: Prepared) -> Replay:
        """Within a transaction, which may hold several records."""
        filed = file_prepared(ledger, self.design, self.compute, prepared)
        entry, notes = filed.entry, [*filed.entry.origin["notes"], *filed.notes]
        own = entry.outcome.summary["verdict"]
        recordings = [entry if e.number == entry.number else e for e in ledger.recordings(entry)]
        worst = max(recordings, key=lambda e: _VERDICTS.index(e.outcome.summary["verdict"]))
        if (verdict := worst.outcome.summary["verdict"]) != own:
            notes.append(
                f"The event's verdict is {verdict}, from another recording of the same fault: "
                f"no. {worst.number}, {worst.origin['record']}."
            )
        origin = entry.origin | {"record": Path(prepared.asked.record.source).name, "notes": notes}
        return Replay(
            replace(entry, origin=origin),
            filed.effect,
            self.curve,
            filed.status,
            verdict,
            filed.notes,
        )

    def compute(self, job: Job) -> Computed:
        record = job.record
        lines, flaws = line_currents(record, self.design, job.mapping)
        try:
            with one_thread():
                effect = self.models.effect(lines, job.tap, job.kind)
        except AmpturnError as error:
            raise type(error)(" ".join([f"{record.source}: {error}", *flaws])) from error
        origin = {
            "record": Path(record.source).name,
            "station": record.station,
            "device": record.device,
            "recorder": job.recorder_name,
            **mapping_json(job.mapping),
            "tap": effect.twin.design.tap if job.tap is None else job.tap,
            "tap_given": job.tap is not None,
            "length_s": float(record.time_s[-1]),
            "notes": list(dict.fromkeys([*job.notes, *flaws])),
        }
        recorder, outline = recorder_of(record, job.recorder_name), outline_of(record)
        outcome = self.outcome(effect)
        entry = Entry(
            record.digest, record.start, recorder, origin, outcome, outline, kind=job.kind
        )
        return Computed(entry, effect, lines)

    def recomputed(self, entry: Entry, record: Record) -> Entry:
        """An entry of a ledger with a fresh result, from its stored record."""
        job = Job(record, entry.mapping, entry.given_tap, entry.kind)
        return replace(entry, outcome=self.compute(job).entry.outcome)

    def outcome(self, effect: Effect) -> Outcome:
        summary = summarise(effect, self.models.impedance_pu)
        return Outcome(self.basis, summary, effect.damage)


def asked_job(
    record: Record | str | Path, mapping: RecordMap, tap: Tap | None, recorder: str
) -> Job:
    record = record if isinstance(record, Record) else read_record(record)
    name = "" if record.station or record.device else recorder
    return Job(record, mapping, tap, recorder_name=name)


def run_replay(
    unit: Unit,
    record: Record | str | Path,
    channels: ChannelMap | RecordMap | None = None,
    *,
    ct_ratios: Ratios | None = None,
    model: str | None = None,
    tap: Tap | None = None,
    curve: CurveChoice = None,
) -> Replay:
    """Replay one record. `channels` gives each measured terminal's line currents, or is a
    `RecordMap`, which also holds delta-connected CTs, neutrals and voltages."""
    checked_design(opened := open_unit(unit))
    return Replayer(opened, model, curve).replay(record, channels, ct_ratios=ct_ratios, tap=tap)


def _recipe(unit: Any) -> list[Any] | None:
    """How a twin differs from the one that its design and model give; None if it does not."""
    if not isinstance(unit, Twin):
        return None
    is_plain = unit.solver.refinement == 1 and [r.kind for r in unit.regimes] == ["leakage"]
    return None if is_plain else [unit.solver.refinement, unit.energised, unit.accuracy]
