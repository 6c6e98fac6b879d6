"""From line currents to coil currents.

Where the lines do not determine the coil currents, there is one case for each way that they may
have flowed, and a note says why. The worst case counts.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from ampturn.records.analysis.balance import Balance, rated_line_current_a
from ampturn.records.analysis.shapes import unbalance
from ampturn.records.analysis.thresholds import CT_ERROR, RATIO_ERROR, SMALLEST_FAULT_PU, UNBALANCE
from ampturn.records.waveform import Windows
from ampturn.results import Array


@dataclass(frozen=True, eq=False)
class Flow:
    """One way that the currents may have flowed."""

    coil_currents_a: Array
    """(samples, coils)"""
    is_balanced: bool = True
    energised: str | None = None
    """The terminal that drives the core into saturation, in inrush."""


def through_cases(
    balance: Balance,
    lines: Array,
    notes: list[str],
    project: bool = False,
    may_magnetise: bool = True,
) -> list[Flow]:
    """Each way for the measured currents to return. With `project`, they return in one another."""
    measured = balance.ampere_turns(lines)
    weights = np.einsum("ntp,ntp->t", measured, measured)
    zero = np.abs(balance.zero_sequence(measured.sum(axis=1))).max() / (np.abs(lines).max() + 1e-12)
    returns: list[int | None] = (
        [None] if project or not balance.unmeasured else [*balance.unmeasured]
    )
    if len(returns) > 1:
        notes.append(
            f"The record does not show how {balance.names(balance.unmeasured)} share the current, "
            "so all of it is put in each, and the worst counts. Map one more side if one of them "
            "can feed the other: that current would add to this."
        )
    cases = []
    for through in returns:
        carriers = balance.zero_carriers(through)[: None if zero > CT_ERROR else 1]
        if len(carriers) > 1:
            notes.append(
                "The record does not show which winding returns the zero sequence, so the worst "
                "case is given: all of it in each that can."
            )
        for carrier in carriers:
            flows = balance.balanced(measured, through, carrier, weights)
            # With no winding to return it, an earthed star's zero sequence magnetises the core.
            can_return = carrier in balance.deltas + balance.earthed_unmeasured
            magnetises = (
                may_magnetise and balance.sees_earth and not can_return and zero > RATIO_ERROR / 2
            )
            if magnetises:
                flows += balance.zero_sequence(measured - flows)
            if through is None:
                flows *= _up_to_the_strongest(weights, flows, balance.measured)
            cases.append(Flow(balance.coil_currents_a(flows), not magnetises))
    return cases


def _up_to_the_strongest(weights: Array, flows: Array, measured: list[int]) -> float:
    """Where the sides disagree, the one that shows the most may be the one that is right."""
    main = [k for k in measured if weights[k] > weights[measured].max() / 4]
    kept = np.einsum("ntp,ntp->t", flows, flows)[main]
    return float(np.sqrt(np.max(weights[main] / (kept + 1e-30), initial=1)))


def hidden_earth_faults(
    balance: Balance, stars: list[int], lines: Array, load: Array | float, notes: list[str]
) -> list[Flow]:
    """The earth faults beyond some stars whose zero sequence these lines would not show."""
    cases = []
    for star in stars:
        fault = balance.balanced(balance.ampere_turns(lines - load), star, star)[:, star]
        rated_a = rated_line_current_a(balance.design, balance.name(star))
        legs = balance.leg_currents_a(star, fault - balance.zero_sequence(fault)) / rated_a
        if (zero := _zero_of_earth_fault(legs)) is None:
            continue
        added = balance.of_legs(star, np.repeat(zero * rated_a, 3, axis=1))
        notes.append(
            f"The measured lines do not show the zero sequence of an earth fault on "
            f"{balance.name(star)}. The worst case is given, with the whole fault current in its "
            f"winding. Map its three lines to be exact: other sources can add to it."
        )
        for carrier in balance.deltas[:1] or [star]:
            flows = balance.balanced(balance.ampere_turns(lines), star, carrier)
            flows += added
            net = added.sum(axis=1)
            if carrier != star:
                flows[:, carrier] -= net
            is_balanced = carrier != star or np.abs(net).max() < 1e-9 * np.abs(added).max()
            cases.append(Flow(balance.coil_currents_a(flows), is_balanced))
    return cases


def _zero_of_earth_fault(limbs: Array) -> Array | None:
    """An earth fault is unbalanced, and leaves a healthy phase with no more than its load."""
    windows, least = Windows.of(limbs), UNBALANCE / 2
    if len(windows.start):
        is_strong = windows.swing >= windows.swing.max() / np.sqrt(2)
        clean = np.where(is_strong, windows.share(windows.distortion), np.inf).argmin()
        if windows.rms.max() < SMALLEST_FAULT_PU or unbalance(windows.phasor[clean]) < least:
            return None
        rms = windows.rms[clean]
    else:  # Under a cycle shows no sequences, so only a fault of one phase is recognised.
        rms, sizes = np.linalg.norm(limbs, axis=0), np.linalg.svd(limbs, compute_uv=False)
        if sizes[1] > least * sizes[0]:
            return None
    zero = -limbs[:, [rms.argmin()]]
    return zero if np.abs(zero).max() > CT_ERROR * np.abs(limbs).max() else None


def each_side_alone(balance: Balance, lines: Array) -> list[Flow]:
    """Each side's current through its whole winding, returned by each other terminal in turn."""
    return [
        Flow(balance.coil_currents_a(balance.balanced(_alone(balance, lines, own), other, other)))
        for own, other in product(balance.measured, balance.measured + balance.unmeasured)
        if own != other
    ] or through_cases(balance, lines, [])


def inrush_flows(balance: Balance, lines: Array, energised: int) -> Array:
    """The measured ampere-turns, and those that must circulate in a delta with them."""
    flows = balance.ampere_turns(lines)
    if balance.deltas:
        # The limb in the middle by ampere-turns is unsaturated, so its net is near 0.
        delta = energised if energised in balance.deltas else balance.deltas[0]
        flows[:, delta] -= np.median(flows.sum(axis=1), axis=1, keepdims=True)
    return flows


def inrush_case(balance: Balance, lines: Array, energised: int, notes: list[str]) -> Flow:
    if balance.deltas:
        notes.append(
            "No line shows the current that circulates in a delta. It is estimated from the limb "
            "that is not saturated."
        )
    flows = inrush_flows(balance, lines, energised)
    return Flow(balance.coil_currents_a(flows), False, balance.name(energised))


def _alone(balance: Balance, lines: Array, terminal: int) -> Array:
    flows = balance.ampere_turns(lines)
    own = [terminal, *balance.halves.get(terminal, ())]
    flows[:, ~np.isin(np.arange(flows.shape[1]), own)] = 0
    return flows
