"""The verdict on a simulated record, beside that on the true coil currents behind it."""

from dataclasses import dataclass
from functools import lru_cache
from types import SimpleNamespace

import numpy as np
from random_events import built_unit, random_event

from ampturn.errors import InputError
from ampturn.mechanics.checks import verdict
from ampturn.records.analysis.balance import Balance
from ampturn.records.analysis.cases import Flow
from ampturn.records.analysis.episodes import Episode
from ampturn.records.analysis.events import analyse
from ampturn.records.analysis.findings import Findings
from ampturn.records.analysis.polarity import balancing_taps
from ampturn.records.channels import line_currents
from ampturn.records.waveform import PER_CYCLE
from ampturn.studies.replay import Replayer


@dataclass(frozen=True)
class Judged:
    seed: int
    true_kind: str
    kind: str
    """Or "refused"."""
    true_verdict: str
    verdict: str
    defects: tuple
    reasons: tuple = ()


@lru_cache(maxsize=1)
def _replayer(unit):
    replayer = Replayer(built_unit(unit))
    replayer.models.inrush.model = "axisymmetric-return"  # as in `assess`; 3D only adds to it
    return replayer


def judged(seed, unit):
    event, replayer = random_event(seed, [unit]), _replayer(unit)
    truth = "fail" if event.coils is None else _true_verdict(replayer, event)
    try:
        result = replayer.replay(event.record, event.mapping, tap=event.tap).to_json()
    except InputError as error:
        result = {"event": "refused", "verdict": "refused", "reasons": [str(error)]}
    found = result["event"], truth, result["verdict"]
    return Judged(seed, event.kind, *found, tuple(event.defects), tuple(result["reasons"]))


def classed(seed, unit):
    """With no loads: a "pass" is an event that nothing in the record keeps from passing."""
    event, design = random_event(seed, [unit]), built_unit(unit)
    lines, _ = line_currents(event.record, design, event.mapping)
    balances = {tap: _balance(unit, tap, lines.sides) for tap in design.tap_positions}
    tap = balancing_taps(lines, balances)[1] if event.tap is None else event.tap
    try:
        models = _replayer(unit).models
        told = analyse(lines, balances[tap], 1 / models.impedance_pu, None, models.weakest_pu)
    except InputError:
        return Judged(seed, event.kind, "refused", "", "refused", tuple(event.defects))
    is_barred = told.findings.doubts or told.kind in ("unknown", "internal-fault")
    truth = "fail" if event.coils is None else "pass"
    return Judged(
        seed, event.kind, told.kind, truth, "barred" if is_barred else "pass", tuple(event.defects)
    )


@lru_cache(maxsize=64)
def _balance(unit, tap, sides):
    return Balance(built_unit(unit).at_tap(tap), sides)


def _true_verdict(replayer, event):
    """The same checks, on the true currents at the true tap, up to the end of the record."""
    cycles = np.arange(0, min(event.recorded_until, event.cycles[-1]), 1 / PER_CYCLE)
    coils = np.column_stack([np.interp(cycles, event.cycles, coil) for coil in event.coils.T])
    frequency_hz = event.design.frequency_hz
    time_s = cycles / frequency_hz
    true = SimpleNamespace(
        kind=event.kind,
        sides=("HV",),
        cases=(Flow(coils, not event.energised, event.energised),),
        least=(),
        episodes=[Episode(event.kind, int(event.start * PER_CYCLE), len(cycles), (), 0)],
        outlasts_record=False,
        findings=Findings(),
        frequency_hz=frequency_hz,
        time_s=time_s,
        time_of=lambda row: float(time_s[row]),
    )
    true.at_tap = lambda _: true
    return verdict(replayer.models.effect_at(true, event.design.tap).checks)
