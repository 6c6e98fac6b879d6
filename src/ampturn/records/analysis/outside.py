"""What can be told of an episode where a side is not measured, so that there is no differential."""

from dataclasses import replace

import numpy as np

from ampturn.records.analysis.arcs import thinned
from ampturn.records.analysis.differential import SPAN_SAMPLES
from ampturn.records.analysis.episodes import Episode
from ampturn.records.analysis.findings import Findings
from ampturn.records.analysis.pauses import Quietest
from ampturn.records.analysis.polarity import mismatch
from ampturn.records.analysis.shapes import is_fading, is_inrush, is_sinusoid
from ampturn.records.analysis.signals import Signals
from ampturn.records.analysis.thresholds import FAULT_PU, IDLE_PU, RATIO_ERROR, SMALLEST_FAULT_PU
from ampturn.records.waveform import HOP, PER_CYCLE, runs

_BEYOND_BOLTED = 1.25
"""An earth fault can draw this much more than a bolted three-phase one."""


def seen_from_outside(
    episode: Episode, signals: Signals, bolted_pu: float, findings: Findings
) -> Episode:
    """The episode as its shape has it, unless something casts doubt on that."""
    before = signals.windows.level[max((episode.start - PER_CYCLE) // HOP - 1, 0)]
    is_switched_on = bool(before < IDLE_PU and episode.start > 0)
    if episode.kind == "unknown":
        lines = signals.lines[episode.rows]
        if is_switched_on and is_inrush(lines[:, np.abs(lines).max(axis=0).argmax()], False):
            findings.doubt("A CT saturated so soon that the inrush might be a fault.")
            return replace(episode, kind="inrush")
        reason: str | None = "The current is distorted, by inrush or by a saturated CT."
    elif episode.kind == "inrush":
        reason = _fault_beneath(episode, signals, is_switched_on)
    else:
        reason = _no_plain_fault(episode, signals, is_switched_on)
        is_filtered_start = signals.is_filtered and is_switched_on
        if (
            not reason
            and is_filtered_start
            and is_fading(signals.levels(episode.start, episode.end))
        ):
            reason = "The current fades, and the filter has removed what would tell inrush."
    if reason:
        findings.show(reason)
        return replace(episode, kind="unknown")
    if episode.kind == "through-fault" and _is_too_near(episode, signals, bolted_pu):
        findings.doubt(
            f"At {episode.current_pu:.3g} pu, the fault is nearer than the unit's own impedance "
            "allows. It lies inside the unit or behind the CTs, or else their ratio is wrong."
        )
    return episode


def _fault_beneath(inrush: Episode, signals: Signals, is_switched_on: bool) -> str | None:
    """What flows in the pauses of an inrush should be nothing, or a balanced load."""
    pairs = signals.balance.pairs
    if inrush.end - inrush.start < 2 * SPAN_SAMPLES:
        return None
    own = thinned(signals.lines[inrush.rows] @ pairs)
    quietest = Quietest.of(own, signals.sampling.through(pairs))
    steady, weakest = quietest.surely, quietest.most.min(axis=1)
    # A load that is switched on with the unit is balanced. One that was there need not be.
    is_uneven = (steady > SMALLEST_FAULT_PU / 2) & (weakest < steady / 2)
    is_fault = (steady > FAULT_PU) | (
        is_uneven & (is_switched_on | (steady > 2 * SMALLEST_FAULT_PU))
    )
    if (np.diff(runs(is_fault)) > PER_CYCLE // HOP).any():
        return (
            f"Beneath the inrush, {steady[is_fault].max():.2g} pu flows that is no balanced load."
        )
    return None


def _no_plain_fault(fault: Episode, signals: Signals, is_switched_on: bool) -> str | None:
    balance, own = signals.balance, signals.windows.within(fault.start, fault.end)
    is_plain = is_sinusoid(signals.windows)[own]
    if not is_plain.any():
        inrush = [
            k for k in fault.lines if is_switched_on and is_inrush(signals.lines[fault.rows, k])
        ]
        return (
            f"{balance.lines_named(inrush)} carries inrush, and another line a fault."
            if inrush
            else None
        )
    rows = signals.windows.start[own][is_plain] + PER_CYCLE // 2
    if mismatch(signals.lines[rows], balance.line_sums) > RATIO_ERROR / 2:
        return (
            "The lines of a side do not sum to 0, though it has no earthed star point: an earth "
            "fault inside the unit, an earthing transformer, a bad CT, or a vector group that "
            "lacks its N."
        )
    return None


def _is_too_near(fault: Episode, signals: Signals, bolted_pu: float) -> bool:
    """Whether more flows than the unit lets through, at the rated or the recorded voltage.

    A side's voltage tells only if that side must be the one that feeds.
    """
    balance = signals.balance
    if len(balance.terminals) != 2:
        return False
    voltage_pu, voltages = 1.0, signals.voltages_pu.get(balance.name(balance.measured[0]))
    if voltages and not any(balance.terminals[k].can_feed for k in balance.unmeasured):
        highest = np.abs(voltages.phasor[voltages.within(fault.start, fault.end)]).max(axis=1)
        voltage_pu = float(np.nanmin(highest / np.sqrt(2), initial=1.0))
    return fault.current_pu > _BEYOND_BOLTED * bolted_pu * voltage_pu
