"""The design, model and S-N curve that a ledger's results follow, and keeping them in step."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ampturn.design import Design, design_from_dict
from ampturn.errors import AmpturnError, InputError
from ampturn.mechanics.fatigue import SNCurve
from ampturn.progress import track
from ampturn.records.ledger import Entry, Ledger
from ampturn.studies.replay.study import Replayer
from ampturn.studies.unit import Unit, checked_design, design_of, open_unit
from ampturn.twin import Twin

SAVED = "is_saved"
"""Marks a design or model that a user chose with `history --save`."""


@contextmanager
def recording(
    path: str | Path,
    unit: Unit,
    model: str | None = None,
    curve: Mapping[str, float] | None = None,
    *,
    keep_saved: bool = False,
) -> Iterator[tuple[Replayer, Ledger]]:
    """Open or start the unit's ledger, to replay records into it.

    What is not given stays as the ledger has it. After a change of design, model or S-N curve, its
    events are computed afresh. With `keep_saved`, what `history --save` chose stays in any case.
    """
    unit = open_unit(unit)
    checked_design(unit)
    SNCurve(**curve or {})  # A bad curve must not leave an empty ledger behind.
    with Ledger(path, create=True) as ledger:
        settings = ledger.settings
        replayer = replayer_for(ledger, settings, unit, model, curve)
        is_kept = keep_saved and settings and settings.get(SAVED)
        if settings is None or not (is_kept or _follows(replayer, settings)):
            replayer.models.twin()  # A model that cannot be built must not become the ledger's.
        with ledger.transaction():
            if (now := ledger.settings) != settings:
                settings, replayer = now, replayer_for(ledger, now, unit, model, curve)
            if settings is not None:
                _require_same_unit(ledger, _stored(ledger, settings)[0], design_of(unit))
            if keep_saved and settings and settings.get(SAVED):
                replayer = own_replayer(ledger, unit)
            elif settings is None or not _follows(replayer, settings):
                ledger.set_settings(replayer.settings)
        refreshed(ledger, replayer, ledger.stale(replayer.basis), save=True)
        yield replayer, ledger


def own_replayer(
    ledger: Ledger, unit: Unit | None = None, last: Replayer | None = None
) -> Replayer:
    """For the ledger's own settings. The `last` one, or else `unit`, serves if it has them."""
    settings = required_settings(ledger)
    if last and _follows(last, settings):
        return last
    if unit is not None and _follows(fitted := replayer_for(ledger, settings, unit), settings):
        return fitted
    return replayer_for(ledger, settings)


def required_settings(ledger: Ledger) -> dict[str, Any]:
    if (settings := ledger.settings) is None:
        raise InputError(f"{ledger.path} belongs to no unit yet. Replay a record into it.")
    return settings


def replayer_for(
    ledger: Ledger,
    settings: dict[str, Any] | None,
    unit: Unit | None = None,
    model: str | None = None,
    curve: Mapping[str, float] | None = None,
) -> Replayer:
    """With what is given, and else what `settings` hold."""
    design, kept_model, kept_curve = _stored(ledger, settings) if settings else (None, None, {})
    opened = open_unit(unit) if unit is not None else design
    assert opened is not None
    model = model or (None if isinstance(opened, Twin) else kept_model)
    return Replayer(opened, model, {**kept_curve, **(curve or {})})


def refreshed(
    ledger: Ledger, replayer: Replayer, entries: Iterable[Entry], save: bool = False
) -> list[Entry]:
    """The entries, with each result that another basis gave computed afresh."""
    fresh, disks = [], len(replayer.design.layout.disk_coil)
    for entry in track(entries, "Recomputing events"):
        has_disks = len(entry.outcome.damage) == disks
        if entry.outcome.basis != replayer.basis or not has_disks:
            record = ledger.record(entry)
            try:
                entry = replayer.recomputed(entry, record)
            except AmpturnError as error:
                entry = _unrefreshed(entry, error, disks)
            else:
                if save:
                    ledger.replace_outcome(entry)
        fresh.append(entry)
    return fresh


def _unrefreshed(entry: Entry, error: AmpturnError, disks: int) -> Entry:
    """One recording that cannot be computed must not hide the others, nor pass."""
    outcome = entry.outcome
    fits = len(outcome.damage) == disks
    note = (
        f"No. {entry.number} cannot be computed afresh, so its last result stands"
        f"{'' if fits else ', without its fatigue damage'}. {error}"
    )
    summary = {key: value for key, value in outcome.summary.items() if key != "advice"} | {
        "verdict": "fail" if outcome.summary["verdict"] == "fail" else "incomplete",
        "notes": [note, *outcome.summary["notes"]],
        "stale_because": note,
    }
    damage = outcome.damage if fits else np.zeros(disks)
    return replace(entry, outcome=replace(outcome, summary=summary, damage=damage))


def _follows(replayer: Replayer, settings: dict[str, Any]) -> bool:
    # Through JSON, as the ledger keeps them: a tuple comes back as a list.
    ours = json.loads(json.dumps(replayer.settings))
    return all(settings[key] == value for key, value in ours.items())


def _stored(ledger: Ledger, settings: dict[str, Any]) -> tuple[Design, str, dict[str, float]]:
    with ledger.using():  # It words a failure as damage to the ledger.
        return design_from_dict(settings["design"]), settings["model"], dict(settings["curve"])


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
