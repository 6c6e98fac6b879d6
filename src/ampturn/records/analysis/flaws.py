"""Bad data in recorded samples: spikes, frozen stretches, dead channels and stored amplitudes.

All are found by what a winding's current cannot do. It has inductance, so it neither jumps out and
back nor stands still away from zero, and it alternates.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ampturn.records.analysis.thresholds import FAULT_PU, IDLE_PU, SIGMAS, UNBALANCE
from ampturn.records.record import MIN_SAMPLES_PER_CYCLE
from ampturn.records.waveform import runs
from ampturn.results import Array

_WIDEST_SPIKE = 3
"""Samples in a row."""
_ABRUPT = 3
"""A step this many times its neighbours' is a jump. Beside a crest, a sinusoid's is this."""
_SHORTEST_PAUSE_CYCLES = 2.5
"""No breaker opens and closes again in less."""
_NOISE_SAMPLES = 1000
_NAMED = 3


@dataclass(frozen=True, eq=False)
class Cleaned:
    cycles: Array
    """The time of each sample that belongs to a waveform."""
    lines: Array
    """(samples, channels) per unit, with NaN for whatever is bad."""
    noise: Array
    """(channels,): its standard deviation."""
    amplitudes: Array
    """(samples,) the times of those that hold amplitudes instead."""
    highest_amplitude: float
    notes: list[str]


def clean(
    cycles: Array, lines: Array, step: Array, names: Sequence[str], phases: int, frequency_hz: float
) -> Cleaned:
    """`lines` are (samples, channels) per unit, and `step` is each channel's resolution."""
    notes: list[str] = []
    is_amplitude = _holds_amplitudes(cycles, lines)
    amplitudes, highest = cycles[is_amplitude], np.nanmax(np.abs(lines[is_amplitude]), initial=0)
    if is_amplitude.any():
        cycles, lines = cycles[~is_amplitude], lines[~is_amplitude]
        notes.append(
            f"From t = {amplitudes[0] / frequency_hz:.4f} s, {len(amplitudes)} slow samples hold "
            "amplitudes and no waveform. They are left out."
        )
    by_channel = np.array(lines.T, order="C")
    if len(cycles) <= 2 * _WIDEST_SPIKE + 2:
        return Cleaned(cycles, lines, step, amplitudes, float(highest), notes)
    angle = 2 * np.pi * np.diff(cycles)
    noise = np.maximum(_noise(by_channel, angle), step / np.sqrt(12))

    def name(flaw: str, found: Sequence[tuple[int, int, int]]) -> None:
        for channel, start, end in found:
            by_channel[channel, start:end] = np.nan
        places = (
            f"{names[channel]} at t = {cycles[start] / frequency_hz:.4f} s"
            + f" for {end - start} samples" * (end - start > 1)
            for channel, start, end in found[:_NAMED]
        )
        more = f" and {len(found) - _NAMED} more" * (len(found) > _NAMED)
        notes.extend([f"{flaw}: {', '.join(places)}{more}. It is taken as missing."] * bool(found))

    name("A spike that no winding can carry", list(_spikes(by_channel, angle, noise)))
    name("A frozen or clipped stretch", list(_frozen(by_channel, cycles, noise)))
    for channel in _dead(by_channel, cycles, noise, phases):
        by_channel[channel] = np.nan
        notes.append(f"{names[channel]} seems dead: it shows nothing while the other lines flow.")
    return Cleaned(cycles, by_channel.T, noise, amplitudes, float(highest), notes)


def _holds_amplitudes(cycles: Array, lines: Array) -> Array:
    """Whether each sample lies in a slow stretch, in which the currents never change sign.

    A stretch too slow for a waveform counts whatever it holds.
    """
    steps = np.diff(cycles)
    found = np.zeros(len(cycles), bool)
    is_sparse = np.pad(steps > 1 / MIN_SAMPLES_PER_CYCLE, 1, constant_values=True)
    if is_sparse[1:-1].any():
        found |= is_sparse[1:] & is_sparse[:-1]
    for first, last in runs(steps > _ABRUPT * steps.min()):
        stretch = lines[first + 1 : last]
        if len(stretch) > 2 * MIN_SAMPLES_PER_CYCLE and not (stretch < 0).any():
            # Which of its ends was taken at the slow rate is not known.
            found[first : last + 1] = True
    return found


def _noise(by_channel: Array, angle: Array) -> Array:
    """From the usual size of what is no sinusoid on a steady offset, in four samples in a row."""
    rows = np.arange(0, len(angle) - 2, len(angle) // _NOISE_SAMPLES + 1)
    gain = 1 + 2 * np.cos(angle[rows + 1])
    first, second, third, fourth = (by_channel[:, rows + k] for k in range(4))
    rough = np.sort(np.abs(fourth - first - gain * (third - second)) / np.hypot(1, gain), axis=1)
    middle = np.count_nonzero(~np.isnan(rough), axis=1) // 2
    # The median size of a normal deviate is 0.6745, and the filter has two pairs of weights.
    return np.nan_to_num(rough[np.arange(len(rough)), middle]) / (0.6745 * np.sqrt(2))


def _spikes(by_channel: Array, angle: Array, noise: Array) -> Iterator[tuple[int, int, int]]:
    """A jump out and a jump back, each more than the current round them could make.

    One that comes again a cycle away is a narrow pulse of inrush, or of a saturated CT.
    """
    reach = _WIDEST_SPIKE + 1
    for channel, values in enumerate(by_channel):
        floor = 2 * (IDLE_PU + SIGMAS * noise[channel])
        bend = np.abs(np.diff(values, 2))
        if not (bend > floor + angle[1:] ** 2 * np.fmax.reduce(np.abs(values)) / 2).any():
            continue
        steps = np.nan_to_num(np.diff(np.pad(values, reach, "reflect")))
        for width in range(1, reach):
            start = np.flatnonzero(steps[1 : -width - 1] * steps[width + 1 : -1] < 0) + 1
            jump = np.minimum(np.abs(steps[start]), np.abs(steps[start + width]))
            beside = 2 * np.maximum(np.abs(steps[start - 1]), np.abs(steps[start + width + 1]))
            is_abrupt = jump > np.maximum(floor, beside)
            if not is_abrupt.any():
                continue
            first = start[is_abrupt] + 1 - reach
            inside = (first >= 0) & (first + width <= len(values))
            for row in first[inside][
                _stands_out(values, angle, first, width, jump[is_abrupt])[inside]
            ]:
                yield channel, int(row), int(row) + width


def _stands_out(values: Array, angle: Array, first: Array, width: int, jump: Array) -> Array:
    """Whether each jump is more than a sinusoid as high as the cycles round it makes in a step."""
    turn = float(np.median(angle))
    cycle = min(round(2 * np.pi / turn), len(values))
    size = np.pad(np.nan_to_num(np.abs(values)), cycle + 2 * _WIDEST_SPIKE + 4)
    centre = first + cycle + 2 * _WIDEST_SPIKE + 4
    around = np.r_[-cycle - 2 : 0, width : width + cycle + 2]
    around = around[:: len(around) // 256 + 1]
    nearby = np.sort(size[centre[:, None] + around], axis=1)
    # Another spike may lie near, so the very highest few do not count.
    height = nearby[:, -1 - len(around) // 16]
    steps = np.abs(np.diff(np.pad(np.nan_to_num(values), cycle + 2 * _WIDEST_SPIKE + 4)))
    echo = centre[:, None] + np.r_[-cycle - 3 : -cycle + 3, cycle - 3 : cycle + 3]
    return (jump > 1.5 * turn * height) & (jump > 2 * steps[echo].max(axis=1, initial=0))


def _frozen(by_channel: Array, cycles: Array, noise: Array) -> Iterator[tuple[int, int, int]]:
    """Runs of one value, which the current enters or leaves too fast for them to be a crest.

    A run of zeros is the gap of an inrush or an open breaker, unless it is brief and has a jump.
    """
    for channel, values in enumerate(by_channel):
        steps = np.diff(values)
        if np.count_nonzero(still := steps == 0) < 2:
            continue
        first, last = runs(still).T
        size = np.pad(np.nan_to_num(np.abs(steps)), 2)
        entry, before, leaving, after = size[first + 1], size[first], size[last + 2], size[last + 3]
        level, length = np.abs(values[first]), cycles[last] - cycles[first]
        least = 3 * SIGMAS * noise[channel]
        # A CT's tail is flat too, but so is all round it.
        moved = np.maximum(entry, before) > least, np.maximum(leaving, after) > least
        is_within = (first > 0) & (last < len(steps))
        is_amid_flow = np.where(is_within, moved[0] & moved[1], moved[0] | moved[1])
        # Rounding flattens a crest only while the sinusoid sinks by less than the noise.
        is_too_flat = level * (1 - np.cos(np.pi * np.minimum(length, 1))) > least
        is_held = is_too_flat & ((level > IDLE_PU) | (is_within & (length > 1)))
        jumps = entry - _ABRUPT * before > 2 * IDLE_PU, leaving - _ABRUPT * after > 2 * IDLE_PU
        has_jump = (jumps[0] & moved[1]) | (jumps[1] & (moved[0] | (length > 1 / 8)))
        is_dropout = is_within & has_jump & (length < _SHORTEST_PAUSE_CYCLES)
        chosen = (last - first > 1) & ((is_amid_flow & is_held) | is_dropout)
        for start, end in zip(first[chosen], last[chosen], strict=True):
            yield channel, int(start), int(end) + 1


def _dead(by_channel: Array, cycles: Array, noise: Array, phases: int) -> Iterator[int]:
    """A line that is always silent, while the other two carry a load that needs it to return."""
    if phases < 3:
        return
    highest = np.nan_to_num(np.fmax.reduce(by_channel, axis=1) - np.fmin.reduce(by_channel, axis=1))
    for channel in np.flatnonzero(highest < 2 * np.maximum(IDLE_PU, 2 * SIGMAS * noise)).tolist():
        side = channel - channel % 3
        one, other = (np.nan_to_num(by_channel[k]) for k in range(side, side + 3) if k != channel)
        weaker = min(np.ptp(one), np.ptp(other))
        # In a fault of two lines the third is idle too, but then no load flows before it.
        size = np.maximum(np.abs(one), np.abs(other))
        is_load = ~np.isin(cycles.astype(int), cycles[size > FAULT_PU].astype(int))
        flows = np.minimum(np.abs(one), np.abs(other)) > max(IDLE_PU, SIGMAS * noise[channel])
        lacking = np.abs(one + other)[is_load & flows]
        is_unreturned = np.ptp(one + other) > UNBALANCE * weaker
        has_load = np.count_nonzero(lacking > IDLE_PU) > is_load.sum() / 8
        # With no load, only the noise that it lacks tells it from a line that a fault spares.
        is_idle = is_load & (size < IDLE_PU)
        is_mute = not highest[channel] and np.count_nonzero(one[is_idle]) > 4 + is_idle.sum() / 4
        if weaker > 2 * _ABRUPT * highest[channel] and (has_load or (is_mute and is_unreturned)):
            yield channel
