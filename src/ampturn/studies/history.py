"""A unit's past events, and the fatigue that they add up to."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ampturn.design import Design
from ampturn.errors import InputError
from ampturn.mechanics.fatigue import WindingCurves
from ampturn.mechanics.through_fault import ThroughFaultCurve
from ampturn.records.ledger import Change, Entry, Ledger
from ampturn.records.ledger.shots import span_s
from ampturn.results import PHASES, Array
from ampturn.studies.history_words import alerts, change_json
from ampturn.studies.ledger_basis import (
    SAVED,
    recording,
    refreshed,
    replayer_for,
    required_settings,
)
from ampturn.studies.replay.mapping import mapping_json
from ampturn.studies.replay.merged import MergedEvent, has_failed, merged_events
from ampturn.studies.replay.study import Replayer
from ampturn.studies.unit import Unit

__all__ = ["History", "history_of", "recording", "run_history"]

_LISTED = 5


@dataclass(frozen=True, eq=False)
class History:
    design: Design
    model: str
    curve: WindingCurves
    recordings: list[Entry]
    """All of them, the removed ones too."""
    changes: list[Change]

    @cached_property
    def merged(self) -> list[MergedEvent]:
        return merged_events(entry for entry in self.recordings if not entry.is_removed)

    @cached_property
    def entries(self) -> list[Entry]:
        """One for each event that counts, in order of time."""
        return [event.entry for event in self.merged]

    @property
    def verdict(self) -> str | None:
        """The worst of any event; None without events."""
        summaries = [entry.outcome.summary for entry in self.entries]
        if any(map(has_failed, summaries)):
            return "fail"
        verdicts = {summary["verdict"] for summary in summaries}
        return "incomplete" if "incomplete" in verdicts else "pass" if verdicts else None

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
        for event in map(MergedEvent.to_json, self.merged):
            assert curve is not None
            allowed_s = float(curve.allowed_s(event["current_pu"]))
            events.append(event | {"c57_109_share": event["duration_s"] / allowed_s})
        return events

    def notes(self) -> list[str]:
        return [self.curve.describe(), *self._overlaps(), *self._uncorrected()]

    def _overlaps(self) -> Iterator[str]:
        counted = (entry for entry in self.recordings if not entry.is_removed)
        spans = sorted((span, entry.event) for entry in counted if (span := span_s(entry)))
        ends_s: dict[int, float] = {}
        pairs = set()
        for (start_s, end_s), event in spans:
            ends_s = {other: until_s for other, until_s in ends_s.items() if until_s > start_s}
            pairs |= {(min(event, other), max(event, other)) for other in ends_s if other != event}
            ends_s[event] = max(end_s, ends_s.get(event, end_s))
        if pairs:
            listed = _some([f"{a} and {b}" for a, b in sorted(pairs)])
            yield (
                f"Events {listed} overlap in time, and each counts. If two are one fault, "
                "`ampturn ledger merge` joins them."
            )

    def _uncorrected(self) -> Iterator[str]:
        """Name the recordings that still have a mapping which was corrected on another."""
        counted = {entry.number: entry for entry in self.recordings if not entry.is_removed}
        for change in self.changes:
            old, now = change.before[0], counted.get(change.subject)
            if change.action != "remap" or now is None:
                continue
            if (mistake := mapping_json(old.mapping)) == mapping_json(now.mapping):
                continue
            if alike := [
                str(entry.number)
                for entry in counted.values()
                if entry.recorder == old.recorder and mapping_json(entry.mapping) == mistake
            ]:
                yield (
                    f"No. {_some(alike)} still has the mapping that was corrected in no. "
                    f"{now.number}: {old.mapping.describe()}. `ampturn ledger remap` corrects it."
                )

    def to_json(self) -> dict[str, Any]:
        worst, events = float(self.damage.max()), self.events()
        scatter = self.curve.governing(self.design, self.damage).damage_scatter
        removed = merged_events(entry for entry in self.recordings if entry.is_removed)
        return {
            "verdict": self.verdict,
            "alerts": alerts(events),
            "unit": self.design.name,
            "model": self.model,
            "event_count": len(self.entries),
            "fatigue_damage": worst,
            "fatigue_damage_range": [worst / scatter, worst * scatter],
            "worst_disks": self.worst_disks(),
            "i2t_ka2s": self.i2t_ka2s(),
            "c57_109_category": self.through_fault_curve and self.through_fault_curve.category,
            **self.curve.to_json(self.design, self.damage),
            "notes": self.notes(),
            "events": events,
            "removed": [event.to_json() for event in removed],
            "changes": list(map(change_json, self.changes)),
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
        settings = required_settings(ledger)
        replayer = replayer_for(ledger, settings, unit, model, curve)
        history = history_of(ledger, replayer)
        if save:
            stale = [e for e in history.recordings if e.outcome.basis != replayer.basis]
            if counted := [entry for entry in stale if not entry.is_removed]:
                why = counted[0].outcome.summary["stale_because"]
                raise InputError(f"Nothing was saved. {why} Remap or remove it first.")
            is_chosen = unit is not None or bool(model or settings.get(SAVED))
            with ledger.transaction():
                ledger.set_settings(replayer.settings | {SAVED: is_chosen})
                for entry in history.recordings:
                    if entry not in stale:
                        ledger.replace_outcome(entry)
    return history


def history_of(ledger: Ledger, replayer: Replayer) -> History:
    """Of an open ledger, which stays as it is."""
    with ledger.transaction(write=False):
        entries, changes = ledger.entries(), ledger.changes()
    recordings = refreshed(ledger, replayer, entries)
    return History(replayer.design, replayer.model, replayer.curve, recordings, changes)


def _some(items: list[str]) -> str:
    return ", ".join(items[:_LISTED]) + ", …" * (len(items) > _LISTED)
