"""A unit's past events, and the fatigue that they add up to."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from ampturn.design import Design, design_from_dict
from ampturn.errors import InputError
from ampturn.mechanics.fatigue import SNCurve
from ampturn.mechanics.through_fault import ThroughFaultCurve
from ampturn.progress import track
from ampturn.records.ledger import Entry, Ledger
from ampturn.results import PHASES, Array
from ampturn.studies.replay.study import Replayer, entry_json
from ampturn.studies.unit import Unit, checked_design, design_of, open_unit
from ampturn.twin import Twin


@dataclass(frozen=True, eq=False)
class History:
    design: Design
    model: str
    curve: SNCurve
    entries: list[Entry]

    @cached_property
    def damage(self) -> Array:
        """Miner's sum of each flat disk, over all events."""
        none = np.zeros(len(self.design.layout.disk_coil))
        return sum((entry.outcome.damage for entry in self.entries), none)

    @property
    def through_fault_curve(self) -> ThroughFaultCurve | None:
        if not self.entries:
            return None
        return ThroughFaultCurve.of(
            rating_va=self.design.rating_va,
            phases=self.design.phases,
            impedance_pu=self.entries[0].outcome.summary["impedance_pu"],
        )

    def worst_disks(self) -> dict[str, dict[str, Any]]:
        """The most damaged disk of each winding."""
        worst = {}
        for name, damage in self.design.layout.by_disk(self.damage).items():
            phase, disk = np.unravel_index(damage.argmax(), damage.shape)
            worst[name] = {
                "phase": PHASES[phase],
                "disk": int(disk) + 1,
                "fatigue_damage": float(damage.max()),
            }
        return worst

    def i2t_ka2s(self) -> dict[str, list[float]]:
        """The total of each line, over the faults in which its side was measured."""
        totals: dict[str, Array] = {}
        for entry in self.entries:
            for side, lines in entry.outcome.summary["i2t_ka2s"].items():
                totals[side] = totals.get(side, 0) + np.array(lines)
        return {side: total.tolist() for side, total in totals.items()}

    def events(self) -> list[dict[str, Any]]:
        """The timeline. `c57_109_share` is a fault's duration over what that curve allows."""
        curve, events = self.through_fault_curve, []
        for entry in self.entries:
            assert curve is not None
            event = {"number": entry.number, **entry_json(entry)}
            allowed_s = float(curve.allowed_s(event["current_pu"]))
            events.append(event | {"c57_109_share": event["duration_s"] / allowed_s})
        return events

    def notes(self) -> list[str]:
        dated = [entry for entry in self.entries if entry.start]
        pairs = [
            f"{a.number} and {b.number}"
            for a, b in pairwise(dated)
            if a.start and b.start and (b.start - a.start).total_seconds() < a.origin["length_s"]
        ]
        overlap = (
            f"Events {', '.join(pairs[:5])}{', …' * (len(pairs) > 5)} overlap in time but differ "
            "in content. Each is counted, though two recorders may have seen one fault."
        )
        return [self.curve.describe(), *[overlap] * bool(pairs)]

    def to_json(self) -> dict[str, Any]:
        worst, scatter = float(self.damage.max()), self.curve.damage_scatter
        return {
            "unit": self.design.name,
            "model": self.model,
            "event_count": len(self.entries),
            "fatigue_damage": worst,
            "fatigue_damage_range": [worst / scatter, worst * scatter],
            "worst_disks": self.worst_disks(),
            "i2t_ka2s": self.i2t_ka2s(),
            "c57_109_category": self.through_fault_curve and self.through_fault_curve.category,
            "sn_curve": asdict(self.curve),
            "notes": self.notes(),
            "events": self.events(),
            "damage_by_disk": {
                n: d.tolist() for n, d in self.design.layout.by_disk(self.damage).items()
            },
        }


def run_history(
    path: str | Path,
    unit: Unit | None = None,
    *,
    model: str | None = None,
    curve: Mapping[str, float] | None = None,
    save: bool = False,
) -> History:
    """The ledger's events under its own design, model and S-N curve, or under those given.

    `curve` holds the fields of `SNCurve` to change. Only with `save` does the ledger change.
    """
    with Ledger(path) as ledger:
        if (settings := ledger.settings) is None:
            raise InputError(f"{path} belongs to no unit yet. Replay a record into it.")
        replayer = _replayer(ledger, settings, unit, model, curve)
        entries = _refreshed(ledger, replayer, save=False)
        if save:
            with ledger.transaction():
                ledger.set_settings(replayer.settings)
                for entry in entries:
                    ledger.replace_outcome(entry, entry.outcome)
    return History(replayer.design, replayer.model, replayer.curve, entries)


@contextmanager
def recording(
    path: str | Path, unit: Unit, model: str | None = None, curve: Mapping[str, float] | None = None
) -> Iterator[tuple[Replayer, Ledger]]:
    """Open or start the unit's ledger, to replay records into it.

    What is not given stays as the ledger has it. After a change of design, model or S-N curve, its
    events are computed afresh.
    """
    unit = open_unit(unit)
    checked_design(unit)
    SNCurve(**curve or {})  # A bad curve must not leave an empty ledger behind.
    with Ledger(path, create=True) as ledger:
        with ledger.transaction():
            settings = ledger.settings
            replayer = _replayer(ledger, settings, unit, model, curve)
            if settings is not None:
                _require_same_unit(ledger, _stored(ledger, settings)[0], design_of(unit))
            if settings != replayer.settings:
                replayer.models.twin()  # A model that cannot be built must not become the ledger's.
                ledger.set_settings(replayer.settings)
        if ledger.has_stale(replayer.basis):
            _refreshed(ledger, replayer, save=True)
        yield replayer, ledger


def _stored(ledger: Ledger, settings: dict[str, Any]) -> tuple[Design, str, SNCurve]:
    with ledger.transaction(write=False):  # It words a failure as damage to the ledger.
        return design_from_dict(settings["design"]), settings["model"], SNCurve(**settings["curve"])


def _replayer(
    ledger: Ledger,
    settings: dict[str, Any] | None,
    unit: Unit | None,
    model: str | None,
    curve: Mapping[str, float] | None,
) -> Replayer:
    design, kept_model, kept_curve = (
        _stored(ledger, settings) if settings else (None, None, SNCurve())
    )
    opened = open_unit(unit) if unit is not None else design
    assert opened is not None
    model = model or (None if isinstance(opened, Twin) else kept_model)
    return Replayer(opened, model, replace(kept_curve, **curve or {}))


def _refreshed(ledger: Ledger, replayer: Replayer, save: bool) -> list[Entry]:
    """The entries, with each result that another basis gave computed afresh."""
    entries, disks = [], len(replayer.design.layout.disk_coil)
    for entry in track(ledger.entries(), "Recomputing events"):
        if entry.outcome.basis != replayer.basis or len(entry.outcome.damage) != disks:
            tap = entry.origin["tap"] if entry.origin["tap_given"] else None
            effect = replayer.models.effect(ledger.currents(entry.number), tap)
            entry = replace(entry, outcome=replayer.outcome(effect))
            if save:
                ledger.replace_outcome(entry, entry.outcome)
        entries.append(entry)
    return entries


def _require_same_unit(ledger: Ledger, kept: Design, given: Design) -> None:
    def nameplate(design: Design) -> str:
        voltages = ", ".join(f"{t.name} {t.voltage_v / 1e3:g} kV" for t in design.terminals)
        return f"{design.name!r} ({design.rating_va / 1e6:g} MVA, {voltages})"

    if nameplate(kept) != nameplate(given):
        raise InputError(
            f"{ledger.path} is the ledger of {nameplate(kept)}, not of {nameplate(given)}. "
            "Give each unit its own. If it is the same unit, run "
            "`ampturn history LEDGER --unit UNIT --save`."
        )
