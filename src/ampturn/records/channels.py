"""Which channels of a record hold which terminal's line currents."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ampturn.design.model import Design
from ampturn.errors import InputError
from ampturn.records.channel_names import named_mapping, require_currents, suggest_groups
from ampturn.records.channel_sums import Sum, evaluate, parse_sum
from ampturn.records.ct_wiring import Wiring, wiring
from ampturn.records.filtering import says_filtered
from ampturn.records.ratios import NEUTRAL, VOLTAGES, by_key, to_primary
from ampturn.records.record import Channel, Record, Status
from ampturn.records.record_map import (
    ChannelMap,
    RecordMap,
    parse_assignments,
    parse_channels,
    parse_ratios,
)
from ampturn.records.waveform import system_frequency
from ampturn.results import MAX_CURRENT_A, Array

__all__ = [
    "ChannelMap",
    "LineCurrents",
    "RecordMap",
    "line_currents",
    "named_mapping",
    "parse_assignments",
    "parse_channels",
    "parse_ratios",
    "suggest_groups",
]

FREQUENCY_TOLERANCE = 0.05
"""No grid runs this far from its nominal frequency, and 50 Hz is further from 60."""


@dataclass(frozen=True, eq=False)
class LineCurrents:
    """The mapped channels as recorded: all that is needed to replay an event."""

    sides: tuple[str, ...]
    time_s: Array
    values_a: Array
    """(samples, sides × phases) in primary amperes, side by side; NaN where missing."""
    skew_s: Array
    step_a: Array
    """The resolution of each column."""
    frequency_hz: float
    is_filtered: bool | None = None
    statuses: tuple[Status, ...] = ()
    without_zero_sequence: tuple[str, ...] = ()
    """The sides whose lines sum to zero only because of their CTs: two of three, or in delta."""
    neutrals_a: Mapping[str, Array] = field(default_factory=dict)
    """By side, (samples,). One that went into `values_a` is no check on them, and is not here."""
    voltages_v: Mapping[str, Array] = field(default_factory=dict)
    """By side, (samples, phases) from line to earth, in primary volts."""
    without_ct: tuple[int, ...] = ()
    """The columns that are only the return of the two other lines."""


class _Inputs:
    """The channels that a mapping has taken so far, each with its factor to primary values."""

    def __init__(self, record: Record, ratios: Mapping[str, float]) -> None:
        self.record = record
        self.ratios = ratios
        self.factors: dict[Channel, float] = {}
        self.keys: dict[Channel, str] = {}

    def take(self, sums: Sequence[Sum], key: str, unit: str = "A") -> None:
        """Give these channels to `key`, a side or its neutral or voltages, and to no other."""
        for channel in dict.fromkeys(channel for weights in sums for channel in weights):
            if channel in self.keys:
                raise InputError(
                    f"Channel {channel.number} ({channel.name}) is mapped twice: "
                    f"to {self.keys[channel]} and to {key}. Give each its own."
                )
            self.keys[channel] = key
            self.factors[channel] = to_primary(
                self.record, channel, unit, key, self.ratios.get(key)
            )

    def values(self, weights: Sum, skew_s: float = 0.0) -> Array:
        primary = {channel: weight * self.factors[channel] for channel, weight in weights.items()}
        return evaluate(primary, self.record.time_s, skew_s).astype(np.float32)

    def step(self, weights: Sum) -> float:
        """The rounding errors of a sum's parts add up."""
        return sum(abs(w * self.factors[channel]) * channel.step for channel, w in weights.items())


def line_currents(
    record: Record, design: Design, mapping: RecordMap
) -> tuple[LineCurrents, list[str]]:
    """The mapped channels in primary amperes, and notes on what they lack."""
    require_currents(record)
    mapping = _checked(mapping, design)
    inputs = _Inputs(record, mapping.ct_ratios)
    wirings = {side: _side_wiring(inputs, design, mapping, side) for side in mapping.channels}
    currents = list(inputs.factors)
    phases = [weights for wired in wirings.values() for weights in wired.lines]
    # A sum is formed at the instants of its first channel.
    skews_s = [next(iter(weights)).skew_s for weights in phases]
    values = np.column_stack([inputs.values(*both) for both in zip(phases, skews_s, strict=True)])
    neutrals = {s: inputs.values(w.spare_neutral) for s, w in wirings.items() if w.spare_neutral}
    if any((np.abs(part) > MAX_CURRENT_A).any() for part in (values, *neutrals.values())):
        raise InputError(
            f"{record.source} holds currents over {MAX_CURRENT_A:g} A. Check its scale."
        )
    stated_hz = record.frequency_hz or design.frequency_hz
    lines = LineCurrents(
        tuple(wirings),
        record.time_s,
        values,
        np.array(skews_s),
        np.array([inputs.step(weights) for weights in phases]),
        system_frequency(record.time_s, values.astype(float), stated_hz),
        _is_filtered(record, currents),
        record.statuses,
        tuple(side for side, wired in wirings.items() if wired.lacks_zero_sequence),
        neutrals,
        {side: _voltages(inputs, design, side, names) for side, names in mapping.voltages.items()},
        tuple(
            design.phases * k + int(np.argmax([len(weights) for weights in wired.lines]))
            for k, (side, wired) in enumerate(wirings.items())
            if wired.lacks_zero_sequence and side not in mapping.delta_cts
        ),
    )
    notes = [*record.notes, *record.describe_timing(currents)]
    notes += [note for channel in currents for note in record.describe_missing(channel)]
    notes += [note for wired in wirings.values() for note in wired.notes]
    if abs(lines.frequency_hz / design.frequency_hz - 1) > FREQUENCY_TOLERANCE:
        notes.append(
            f"The record is from a {lines.frequency_hz:g} Hz system, but {design.name} is built "
            f"for {design.frequency_hz:g} Hz. Check that they belong together."
        )
    return lines, notes


def _checked(mapping: RecordMap, design: Design) -> RecordMap:
    """The same mapping with its sides spelled and ordered as in the design."""
    checked = RecordMap(
        _by_side(mapping.channels, design, "--channels"),
        by_key(mapping.ct_ratios, design),
        _by_side(mapping.delta_cts, design, "--delta-cts"),
        _by_side(mapping.neutrals, design, "--neutral"),
        _by_side(mapping.voltages, design, "--voltages"),
    )
    if not checked.channels:
        raise InputError(
            "No side's line currents are mapped. Give them, as in --channels HV=1,2,3."
        )
    for option, sides in (("--delta-cts", checked.delta_cts), ("--neutral", checked.neutrals)):
        if unmapped := [side for side in sides if side not in checked.channels]:
            raise InputError(f"{option} names {unmapped[0]}, which has no --channels.")
    for terminal in design.terminals:
        for suffix, option, mapped in (
            ("", "--channels", checked.channels),
            (NEUTRAL, "--neutral", checked.neutrals),
            (VOLTAGES, "--voltages", checked.voltages),
        ):
            key = terminal.name + suffix
            if key in checked.ct_ratios and terminal.name not in mapped:
                raise InputError(f"--ct-ratio names {key}, which has no {option}.")
    return checked


def _by_side[T](given: Mapping[str, T], design: Design, option: str) -> dict[str, T]:
    named = {design.terminal(side).name: value for side, value in given.items()}
    if len(named) < len(given):
        raise InputError(f"{option} names {', '.join(given)}. Give it once for each side.")
    return {t.name: named[t.name] for t in design.terminals if t.name in named}


def _side_wiring(inputs: _Inputs, design: Design, mapping: RecordMap, side: str) -> Wiring:
    record, neutral = inputs.record, None
    if side in mapping.neutrals:
        if design.terminal(side).connection == "delta":
            raise InputError(f"--neutral names {side}, but that is a delta, with no star point.")
        neutral = parse_sum(record, str(mapping.neutrals[side]))
        inputs.take([neutral], side + NEUTRAL)
    names, joint = mapping.channels[side], mapping.delta_cts.get(side)
    wired = wiring(record, design, side, names, joint, neutral)
    inputs.take(wired.measured, side)
    stated = [{channel.ratio for channel in weights} for weights in wired.measured]
    if side in inputs.ratios and all(len(ratios) > 1 for ratios in stated if ratios):
        raise InputError(
            f"--ct-ratio gives {side} one ratio, but it sums CTs whose ratios differ in the file. "
            "Leave the option out, or correct the ratios in the file."
        )
    return wired


def _voltages(inputs: _Inputs, design: Design, side: str, names: Sequence[int | str]) -> Array:
    texts = [str(name).strip() for name in names]
    if len(texts) != design.phases or {"", "-"} & set(texts):
        raise InputError(
            f"--voltages {side} is {','.join(texts)!r}; {design.name} needs {design.phases} "
            "channel(s), each from a line to earth."
        )
    phases = [parse_sum(inputs.record, text) for text in texts]
    for weights in phases:
        inputs.take([weights], side + VOLTAGES, "V")
    return np.column_stack([inputs.values(weights) for weights in phases])


def _is_filtered(record: Record, currents: list[Channel]) -> bool | None:
    """Some files hold both kinds, and tell them apart by name."""
    filtered = [channel for channel in currents if says_filtered(channel.name)]
    if record.is_filtered or not filtered:
        return record.is_filtered
    if len(filtered) < len(currents):
        raise InputError(
            f"{record.source}: channel {filtered[0].number} ({filtered[0].name}) is filtered, and "
            "others that are mapped are not. Map only raw channels, or only filtered ones."
        )
    return True
