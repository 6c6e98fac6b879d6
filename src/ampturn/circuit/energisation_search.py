"""The worst closing, the best one, and the peaks of many."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from ampturn.circuit.energisation import (
    Closing,
    Magnetics,
    Supply,
    Waveforms,
    run_closings,
)
from ampturn.results import Array

ADVERSE_RESIDUAL_PU = 0.8
_SURVEY_TOLERANCE = 3e-5


def first_peaks(
    model: Magnetics,
    supply: Supply,
    angle_deg: Array,
    residual_flux_pu: Array,
    pole_delays_s: Sequence[float] | None = None,
) -> Waveforms:
    """Each closing at the peak of each energised leg, in rows of closing by closing, then leg.

    The run lasts until one cycle after the last pole closes.
    """
    cycles = 1 + max(supply.pole_delays(pole_delays_s)) * supply.design.frequency_hz
    run = run_closings(
        model, supply, angle_deg, residual_flux_pu, pole_delays_s, cycles, _SURVEY_TOLERANCE
    )
    times = run.peak_times_s(supply.leading_coils)
    return run.at(np.repeat(np.arange(len(times)), times.shape[1]), times.ravel())


def largest_currents_a(supply: Supply, peaks: Waveforms) -> Array:
    """(closings,): the largest current in the energised winding, from `first_peaks`."""
    own = supply.leg_currents_a(peaks.coil_currents_a)
    return np.abs(own).reshape(-1, supply.design.phases**2).max(axis=1)


def worst_closing(
    model: Magnetics,
    supply: Supply,
    angle_deg: float | None = None,
    residual_flux_pu: Sequence[float] | None = None,
    pole_delays_s: Sequence[float] | None = None,
) -> Closing:
    """Fill in what is None so that the energised winding's peak current is largest.

    No limb holds more than 0.8 pu of residual flux, and three limbs' fluxes sum to zero.
    """
    patterns = _adverse(supply) if residual_flux_pu is None else np.array([residual_flux_pu])
    delays = None if pole_delays_s is None else tuple(pole_delays_s)

    if angle_deg is not None and len(patterns) == 1:
        return Closing(angle_deg, tuple(patterns[0].tolist()), delays)

    worst_of = partial(_worst_of, model, supply, delays)
    if angle_deg is not None:
        return replace(worst_of(np.array([angle_deg]), patterns), angle_deg=angle_deg)
    # Half a turn suffices where every pattern comes with its negative.
    rough = worst_of(np.arange(0, 180 if residual_flux_pu is None else 360, 15.0), patterns)
    nearby = rough.angle_deg + np.array([0, *np.outer(range(1, 11), [1, -1]).ravel()])
    return worst_of(nearby, np.array([rough.residual_flux_pu]))


def adverse_closing(supply: Supply) -> Closing:
    """At a zero of the voltage that drives limb A's flux, with residual flux in the same sense."""
    wiring, terminal = supply.connections, supply.design.terminal(supply.side)
    legs = wiring.incidence(supply.side).T @ supply.line_voltages_v(np.zeros(1))[0]
    limbs = legs / supply.design.leg_turns(supply.side)
    # Without an earth, limb A's current must return through limb B.
    floats = terminal.connection == "star" and not terminal.is_earthed_star
    drive = limbs[0] - limbs[1] if floats else limbs[0]
    residual = (ADVERSE_RESIDUAL_PU, -ADVERSE_RESIDUAL_PU, 0.0)[: wiring.phases]
    return Closing(round(-math.degrees(np.angle(drive))) % 360, residual)


def surveyed_closing(
    model: Magnetics,
    supply: Supply,
    angle_deg: float | None,
    residual_flux_pu: Sequence[float] | None,
    pole_delays_s: Sequence[float],
) -> Closing:
    """`worst_closing` to within 10°, for a solver, whose every closing takes about a second.

    Its limbs are alike, so when the poles close together only limb A's peak need be sought.
    """
    if angle_deg is not None:
        return worst_closing(model, supply, angle_deg, residual_flux_pu, pole_delays_s)
    worst_of = partial(_worst_of, model, supply, tuple(pole_delays_s))
    patterns = _adverse(supply) if residual_flux_pu is None else np.array([residual_flux_pu])
    angles = np.arange(0, 180 if residual_flux_pu is None else 360, 30.0)
    if residual_flux_pu is None and not any(pole_delays_s):
        patterns = patterns[patterns[:, 0] == ADVERSE_RESIDUAL_PU]
        angles = adverse_closing(supply).angle_deg + np.array([0.0, -30, 30])
    rough = worst_of(angles, patterns)
    return worst_of(rough.angle_deg + np.array([0, -10, 10]), np.array([rough.residual_flux_pu]))


def _worst_of(
    model: Magnetics,
    supply: Supply,
    delays_s: tuple[float, ...] | None,
    angles: Array,
    patterns: Array,
) -> Closing:
    """Of every angle with every pattern of residual flux. Of equals, the first."""
    angles, patterns = np.repeat(angles, len(patterns)), np.tile(patterns, (len(angles), 1))
    peaks = largest_currents_a(supply, first_peaks(model, supply, angles, patterns, delays_s))
    k = int(np.argmax(peaks >= 0.999 * peaks.max()))
    return Closing(float(angles[k] % 360), tuple(patterns[k].tolist()), delays_s)


def best_closing(model: Magnetics, supply: Supply, residual_flux_pu: Sequence[float]) -> Closing:
    """Close each pole when the flux that it takes over is the one that the source would keep up.

    Every choice of first pole is tried, and the one with the lowest peak is kept.
    """
    phases, residual = supply.design.phases, supply.residual_flux(residual_flux_pu)
    holding = np.zeros((1, len(supply.legs)))
    conducts = supply.network([0], np.zeros(1), holding) is not None
    options = []
    for first in combinations(range(phases), 1 if conducts else 2):
        delays = _ideal_delays_s(model, supply, residual, first)
        angle = float(np.degrees(supply.omega * delays.min()) % 360)
        options.append(Closing(angle, residual, tuple((delays - delays.min()).tolist())))

    def peak(closing: Closing) -> float:
        angle, flux = np.array([closing.angle_deg]), np.array([residual])
        found = first_peaks(model, supply, angle, flux, closing.pole_delays_s)
        return largest_currents_a(supply, found).item()

    return min(options, key=peak)


def _ideal_delays_s(
    model: Magnetics, supply: Supply, residual: tuple[float, ...], first: tuple[int, ...]
) -> Array:
    """Delays from the rising zero of phase A's source, with the poles `first` closing first."""
    period, phases = 1 / supply.design.frequency_hz, supply.design.phases
    delays, now = np.full(phases, 9 * period), 0.0
    while (waiting := np.flatnonzero(delays > now)).size:
        closed = np.flatnonzero(delays <= now).tolist()
        flux = np.array([residual])
        run = run_closings(model, supply, np.zeros(1), flux, delays.tolist(), now / period + 1)
        times = np.minimum(now + period * np.arange(720) / 720, run.end_s)
        rows = np.zeros(len(times), int)
        linkage = run.at(rows, times).coil_linkage_wb
        options = []
        for poles in [[pole] for pole in waiting] if closed else [list(first)]:
            net = supply.network([*closed, *poles], np.zeros(1), run.holding_a)
            assert net is not None
            offset = (linkage @ net.paths - net.steady_linkage(rows, times)) / net.rated_wb
            miss = np.linalg.norm(offset[:, net.lines.any(axis=0)], axis=1)
            soonest = int(np.argmax(miss <= miss.min() + 0.01))
            options.append(
                (round(miss.min(), 1), times[soonest + miss[soonest:][:4].argmin()], poles)
            )
        _, now, poles = min(options)
        delays[poles] = now
    return delays


def _adverse(supply: Supply) -> Array:
    """The residual fluxes among which the worst lies, those positive in limb A first."""
    patterns = np.ones((1, 1))
    if supply.design.phases == 3:
        shapes = [1, -0.5, -0.5], [1, -1, 0]
        patterns = np.array([np.roll(shape, k) for shape in shapes for k in range(3)])
    return ADVERSE_RESIDUAL_PU * np.vstack([patterns, -patterns]) + 0.0
