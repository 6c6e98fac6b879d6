"""Simulated events on the random units, as a recorder with every kind of defect would write them.

Faults come from the circuit, and those inside a winding from the field model. Inrush comes from a
lumped core, and the CT from its magnetising curve; neither is a model that replay uses.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np
from random_units import random_text
from scipy.signal import lfilter

from ampturn.circuit.connections import Connections
from ampturn.circuit.fault import Fault, FaultCurrents
from ampturn.circuit.fault_case import FAULT_TYPES
from ampturn.circuit.fault_network import NoFaultCurrentError
from ampturn.design import parse_design
from ampturn.fem.impedance import winding_inductance_h
from ampturn.records.analysis.balance import rated_line_current_a
from ampturn.records.channels import RecordMap
from ampturn.records.record import Channel, Record, Status
from ampturn.studies.internal_fault import internal_fault_currents

FINE = 192
"""Samples a cycle of the truth. Every recorder's rate divides it."""
SHARES = {"load": 0.12, "through-fault": 0.45, "inrush": 0.15, "internal-fault": 0.28}
DEFECTS = {
    "saturated CT": 0.2,
    "CT tail": 0.1,
    "spike": 0.1,
    "frozen": 0.06,
    "hole": 0.06,
    "dead channel": 0.02,
    "clipped": 0.03,
    "ends early": 0.1,
    "starts late": 0.02,
    "filtered": 0.05,
    "amplitudes": 0.03,
    "two CTs": 0.04,
    "one side": 0.2,
}
"""Each comes with this chance, whatever the others do."""


@cache
def built_unit(seed):
    """A random unit with conductors and supports, which some faults take past its limits."""
    text = random_text(seed)
    design = parse_design(text, "bare")
    windings = iter(design.windings)

    def with_data(_):
        w = next(windings)
        around_mm = 2e3 * np.pi * w.mean_radius_m
        count = round(np.clip(around_mm / 60, 12, 48))
        clamping_kn = 8 * 0.5 * around_mm * w.build_m  # 8 MPa on the spacers
        return f"""copper_fill = 0.67
            conductor.strand_width = {min(5, 500 * w.build_m):.2f}
            conductor.strand_height = {min(10, 900 * w.disk_height_m[0]):.2f}
            conductor.proof_stress_mpa = 200
            supports.sticks = {count}
            supports.stick_width = {0.3 * around_mm / count:.1f}
            supports.spacers = {count}
            supports.spacer_width = {0.5 * around_mm / count:.1f}
            supports.modulus_mpa = 600
            supports.clamping_force_kn = {clamping_kn:.1f}
            ducts = []"""

    return parse_design(re.sub("copper_fill = 0.67", with_data, text), f"random-{seed}")


@dataclass
class Simulated:
    design: object
    """At the true tap."""
    kind: str
    cycles: np.ndarray
    lines: dict
    """By side, the true (samples, phases) amperes."""
    coils: np.ndarray | None
    """None with a fault inside."""
    start: float
    """When the event starts, in cycles."""
    story: list = field(default_factory=list)
    differential_pu: float = 0.0
    energised: str | None = None
    defects: list = field(default_factory=list)
    record: Record | None = None
    mapping: RecordMap | None = None
    recorded_until: float = 0.0
    tap: int | None = None
    """As the user gives it."""


def random_event(seed, units=range(24)):
    rng = np.random.default_rng(seed)
    design = built_unit(int(rng.choice(units)))
    design = design.at_tap(int(rng.choice(design.tap_positions)))
    kind = rng.choice(list(SHARES), p=list(SHARES.values()))
    start = rng.uniform(2, 5)
    cycles = np.arange(int(rng.uniform(14, 22) * FINE)) / FINE
    event = _MAKERS[kind](rng, design, cycles, start)
    event.tap = design.tap if rng.random() < 0.5 else None
    event.defects = [name for name, chance in DEFECTS.items() if rng.random() < chance]
    _record(rng, event)
    return event


def _sides(design):
    return [t.name for t in design.terminals]


def _currents(design, fault, since):
    run = FaultCurrents(design, winding_inductance_h(design), fault)
    times = since / design.frequency_hz
    lines = {side: run.line_currents(side, times) for side in _sides(design)}
    return lines, run.coil_currents(times), run


def _steady_load(rng, design, cycles, level):
    fault = Fault(
        "LV", load_pu=level, power_factor=rng.uniform(0.8, 1), fed_from=("HV",), angle_deg=0
    )
    return _currents(design, fault, cycles - 100)[:2]


def _load(rng, design, cycles, start):
    """A step to as much as 1.8 pu, with the offset of a load's own X/R."""
    before, after = rng.choice([0, rng.uniform(0.1, 1)]), rng.uniform(0, 1.8)
    lines, coils = _steady_load(rng, design, cycles, 1.0)
    first = int(start * FINE)
    fading = np.exp(-2 * np.pi * np.maximum(cycles - start, 0) / rng.uniform(0.3, 8))[:, None]

    def stepped(wave):
        return (
            before * wave
            + (after - before) * (wave - wave[first] * fading) * (cycles >= start)[:, None]
        )

    lines = {side: stepped(wave) for side, wave in lines.items()}
    return Simulated(
        design, "load", cycles, lines, stepped(coils), start, [f"{before:.1f} to {after:.1f} pu"]
    )


def _through_fault(rng, design, cycles, start, ending=None):
    while True:
        side = "LV" if rng.random() < 0.75 else str(rng.choice(_sides(design)))
        base_ohm = design.voltage_v(side) ** 2 / design.rating_va
        fault = Fault(
            side,
            str(rng.choice(FAULT_TYPES, p=[0.3, 0.25, 0.3, 0.15])),
            x_ohm=base_ohm * rng.uniform(0, 0.3) * (rng.random() < 0.8),
            x_over_r=10 ** rng.uniform(0.6, 1.7),
            angle_deg=rng.uniform(0, 360),
            phase=str(rng.choice(list("ABC"))),
            cycles=rng.uniform(2.5, 7),
            dead_times_s=(0.12 if rng.random() < 0.1 else 10,),
            load_pu=rng.choice([0, rng.uniform(0.1, 1), rng.uniform(0.1, 1)]) * (side != "TV"),
            power_factor=rng.uniform(0.8, 1),
            fed_from=("LV" if side == "HV" else "HV",),
        )
        try:
            lines, coils, run = _currents(design, fault, cycles - start)
        except NoFaultCurrentError:
            continue
        level = max(run.steady_line_rms_a(s).max() / rated_line_current_a(design, s) for s in lines)
        if level > 2.2 and run.is_balanced:
            break
    story = [f"{fault.type} on {side}, {level:.1f} pu, load {fault.load_pu:.1f}"]
    parts = [*lines.values(), coils]
    if rng.random() < 0.1 and fault.type != "three-phase":
        # It spreads to all lines: the difference of the two faults sets in from zero.
        later = int((start + rng.uniform(0.5, 2)) * FINE)
        wider = _currents(design, replace(fault, type="three-phase"), cycles - start)
        fading = np.exp(-2 * np.pi * (cycles[later:] - cycles[later]) / fault.x_over_r)[:, None]
        is_on = (cycles[later:] < start + fault.cycles)[:, None]
        for part, other in zip(parts, [*wider[0].values(), wider[1]], strict=True):
            part[later:] = other[later:] - (other[later] - part[later]) * fading * is_on
        story.append("evolving")
    if (ending or rng.choice(["feeder", "unit"])) == "unit":
        cleared = int((start + run.shots_s[0][1] * design.frequency_hz) * FINE)
        for part in parts:
            part[cleared:] = 0
        story.append("unit tripped")
    return Simulated(design, "through-fault", cycles, lines, coils, start, story)


def _inrush(rng, design, cycles, start, side=None, angle_deg=None):
    """Each limb's flux follows its voltage less a resistive drop, and draws current past a knee."""
    side = side or ("HV" if rng.random() < 0.8 else "LV")
    while True:
        angle = np.radians(rng.uniform(0, 360) if angle_deg is None else angle_deg)
        flux = rng.uniform(-0.7, 0.7, 3)
        flux -= flux.mean()
        knee, x_air, r = (
            rng.uniform(1.15, 1.35),
            rng.uniform(0.15, 0.5),
            10 ** rng.uniform(-2.5, -1.3),
        )
        limbs, step = np.zeros((len(cycles), 3)), 2 * np.pi / FINE
        for k in range(int(start * FINE), len(cycles)):
            limbs[k] = np.sign(flux) * np.logaddexp(0, (np.abs(flux) - knee) * 40) / 40 / x_air
            volts = np.sin(2 * np.pi * (cycles[k] - start) + angle - 2 * np.pi / 3 * np.arange(3))
            flux = flux + step * (volts - r * limbs[k])
        if np.abs(limbs).max() > 1:
            break
    wiring, terminal = Connections(design), design.terminal(side)
    delta = next((t for t in [terminal, *design.terminals] if t.connection == "delta"), None)
    legs = np.zeros((len(cycles), wiring.legs))
    ampere_turns = np.sqrt(2) * limbs * design.rating_va / 3 / design.volts_per_turn
    helped = 1 if not terminal.earthed else rng.uniform(0.4, 0.9) * (delta is not None)
    zero = helped * ampere_turns.mean(axis=1, keepdims=True)
    legs[:, wiring.part(side)] = (ampere_turns - zero) / design.terminal_turns(side)
    if delta:
        legs[:, wiring.part(delta.name)] += zero / design.terminal_turns(delta.name)
    lines = {s: legs @ wiring.line_from_leg[wiring.part(s)].T for s in _sides(design)}
    coils, story = (
        legs @ wiring.coil_from_leg.T,
        [f"inrush of {side}, {np.abs(limbs).max():.1f} pu"],
    )
    if side == "HV" and angle_deg is None and rng.random() < 0.35:
        load, load_coils = _steady_load(rng, design, cycles, rng.uniform(0.05, 0.7))
        is_on = (cycles >= start * rng.choice([0, 1]))[:, None]
        lines, coils = {s: lines[s] + load[s] * is_on for s in lines}, coils + load_coils * is_on
        story.append("over load")
    return Simulated(design, "inrush", cycles, lines, coils, start, story, energised=side)


def _internal_fault(rng, design, cycles, start):
    """From load, on switching on, or in a through-fault; the smallest are the most common."""
    setting = rng.choice(["load", "switched on", "through-fault"], p=[0.5, 0.25, 0.25])
    angle_deg = rng.uniform(0, 360)
    for _ in range(20):
        side = str(rng.choice(_sides(design)))
        size = (
            {"type": "winding-to-earth", "system_mva": design.rating_va / 1e6 * rng.uniform(10, 50)}
            if rng.random() < 0.3 and design.terminal(side).earthed
            else {"type": "turn-to-turn", "turns_pct": 10 ** rng.uniform(-0.7, 1)}
        )
        fault = Fault(
            side,
            position_pct=rng.uniform(3, 90),
            phase=str(rng.choice(list("ABC"))),
            angle_deg=angle_deg,
            fed_from=("HV",),
            cycles=30,
            **size,
        )
        with suppress(NoFaultCurrentError):
            if (run := internal_fault_currents(design, fault)).differential_pu >= 0.3:
                break
    else:  # Five limbs with neither a delta nor an earth let no such current flow.
        return _through_fault(rng, design, cycles, start)
    wanted = min(run.differential_pu, 0.3 * 10 ** rng.exponential(0.5))  # as an arc would limit it
    onset, end = start, start + rng.uniform(2.5, 8)
    if setting == "load":
        level = rng.choice([0, rng.uniform(0.1, 1), rng.uniform(0.1, 1)])
        event = Simulated(design, "", cycles, *_steady_load(rng, design, cycles, level), start)
    elif setting == "switched on":
        event = _inrush(rng, design, cycles, start, "HV", angle_deg)
    else:
        event = _through_fault(rng, design, cycles, start, "feeder")
        onset = start + rng.uniform(0.45, 3)
        end = onset + rng.uniform(2.5, 6)
    since = (cycles - onset) / design.frequency_hz
    lines = {
        s: (own + run.line_currents(s, since) * wanted / run.differential_pu)
        * (cycles < end)[:, None]
        for s, own in event.lines.items()
    }
    story = [
        *event.story,
        f"{fault.type} in {side}, {wanted:.2f} pu, at {onset - start:.1f} ({setting})",
    ]
    return Simulated(design, "internal-fault", cycles, lines, None, onset, story, wanted)


_MAKERS = {
    "load": _load,
    "through-fault": _through_fault,
    "inrush": _inrush,
    "internal-fault": _internal_fault,
}


def through_ct(current, knee, remanence, sharpness, burden_x_over_r):
    """The secondary current. The core takes (flux / knee) ** sharpness, in the current's units."""
    step, flux, before, seen = 2 * np.pi / FINE, remanence * knee, 0.0, []
    gain = step + burden_x_over_r
    for primary in current.tolist():
        target = flux + gain * primary - burden_x_over_r * before
        size = min(abs(target), knee * (abs(target) / gain + 1e-30) ** (1 / sharpness))
        for _ in range(6):
            drawn = (size / knee) ** sharpness
            size -= (size + gain * drawn - abs(target)) / (
                1 + gain * sharpness * drawn / (size + 1e-30)
            )
        flux = size if target > 0 else -size
        before = primary - (target - flux) / gain
        seen.append(before)
    return np.array(seen)


def _record(rng, event):
    design, has = event.design, event.defects.__contains__
    sides = _sides(design)
    if has("one side") and event.kind != "internal-fault":
        carrying = [s for s in sides[:2] if np.abs(event.lines[s]).max() > 1e-6] or ["HV"]
        sides = [event.energised or str(rng.choice(carrying))]
        if event.kind == "through-fault" and np.abs(
            event.lines[sides[0]]
        ).max() < 3.2 * rated_line_current_a(design, sides[0]):
            sides = _sides(design)
    if len(sides) > 1 and has("one side"):
        event.defects.remove("one side")
    rated = np.repeat([rated_line_current_a(design, s) for s in sides], 3)
    seen = _through_cts(rng, event, np.hstack([event.lines[s] for s in sides]) / rated)
    per_cycle = int(rng.choice([12, 16, 24, 32, 32, 64, 96]))
    cycles, seen = (each[:: FINE // per_cycle] for each in (event.cycles, seen))
    seen = seen + rng.normal(size=seen.shape) * 10 ** rng.uniform(-3, -2)
    if has("filtered"):
        taps = np.cos(2 * np.pi * np.arange(per_cycle) / per_cycle) * np.sqrt(2) / per_cycle
        every = slice(
            per_cycle, None, per_cycle // int(rng.choice([4, 4, 8]) if per_cycle > 12 else 4)
        )
        cycles, seen = cycles[every], lfilter(taps, 1, seen, axis=0)[every]
    quantum = 2 * max(np.abs(seen).max(), 20) / 2**15
    cycles, seen = _spoilt(rng, event, cycles, np.round(seen / quantum) * quantum)

    names = [f"{side} I{phase}" for side in sides for phase in "ABC"]
    channels = [
        Channel(k + 1, name, "A", seen[:, k] * rated[k], step=quantum * rated[k])
        for k, name in enumerate(names)
    ]
    mapping = {side: [3 * k + 1, 3 * k + 2, 3 * k + 3] for k, side in enumerate(sides)}
    unearthed = [side for side in sides if not design.terminal(side).earthed]
    if has("two CTs") and unearthed:
        a, _, c = mapping[unearthed[0]]
        mapping[unearthed[0]] = [a, f"-{a}-{c}", c]
    time_s = (cycles - cycles[0]) / (design.frequency_hz * rng.uniform(0.998, 1.002))
    statuses = ()
    if rng.random() < 0.2:
        trips_s = (event.start + 1.5 - cycles[0]) / design.frequency_hz
        is_tripped = bool(event.differential_pu > 0.3 and trips_s < time_s[-1])
        statuses = (Status("87T TRIP", False, (trips_s,) * is_tripped),)
    event.record = Record(
        "simulated",
        time_s,
        tuple(channels),
        frequency_hz=design.frequency_hz,
        statuses=statuses,
        is_filtered=True if has("filtered") and rng.random() < 0.5 else None,
    )
    event.mapping = RecordMap(mapping)


def _through_cts(rng, event, true):
    """Errors of class 5P, either polarity, a load's harmonics, saturation and a tail."""
    has, count = event.defects.__contains__, true.shape[1]
    # A CT's secondary leads by up to 0.6°.
    ahead = np.diff(true, axis=0, append=true[-1:]) * FINE / 360 * rng.uniform(0, 0.6, count)
    seen = (true + ahead) * rng.uniform(0.99, 1.01, count)
    if has("saturated CT"):
        amplitude = max(np.abs(true).max() / 1.7, 4.0)
        for side in set(rng.integers(count // 3, size=rng.choice([1, 1, 1, 2]))):
            knee = amplitude * 10 ** rng.uniform(-0.15, 0.9)
            shape = rng.uniform(12, 30), rng.choice([0, rng.uniform(0, 0.5)])
            for k in range(3 * side, 3 * side + 3):
                seen[:, k] = through_ct(seen[:, k], knee, rng.uniform(-0.6, 0.6), *shape)
    if has("CT tail"):
        # What a CT's core draws while it is not saturated: the integral of its own current.
        k, fading = rng.integers(count), np.exp(-1 / (FINE * rng.uniform(15, 100)))
        seen[:, k] -= lfilter([1 - fading], [1, -fading], seen[:, k])
    return seen * np.repeat(rng.choice([1, -1], count // 3), 3)


def _spoilt(rng, event, cycles, seen):
    has, count, peak = event.defects.__contains__, seen.shape[1], np.abs(seen).max()

    def stretch():
        first = event.start + rng.uniform(-1, 1) if rng.random() < 0.7 else rng.uniform(1, 12)
        rows = np.flatnonzero((cycles > first) & (cycles < first + rng.uniform(0.2, 1.5)))
        return np.ix_(rows, np.arange(count) if rng.random() < 0.5 else [rng.integers(count)])

    if has("clipped") and peak > 6:
        side = 3 * rng.integers(count // 3)
        limit = max(peak * rng.uniform(0.6, 0.9), 5)
        seen[:, side : side + 3] = seen[:, side : side + 3].clip(-limit, limit)
    if has("frozen"):
        place = stretch()
        seen[place] = seen[place][:1]
    if has("hole"):
        seen[stretch()] = np.nan
    if has("dead channel"):
        seen[:, rng.integers(count)] = 0
    for _ in range(rng.integers(1, 4) * has("spike")):
        seen[rng.integers(len(seen)), rng.integers(count)] = (
            rng.choice([1, -1]) * (peak + 2) * rng.uniform(1.5, 10)
        )
    kept = np.ones(len(cycles), bool)
    if has("ends early"):
        kept &= cycles < event.start + rng.uniform(2, 4)
    if has("starts late") and event.kind == "through-fault" and not has("ends early"):
        kept &= cycles > event.start + rng.uniform(0.1, 1)
    cycles, seen = cycles[kept], seen[kept]
    event.recorded_until = cycles[-1]
    if has("amplitudes") and not has("ends early"):
        slow = cycles[-1] + np.arange(1, 21) / rng.choice([1, 4])
        level = np.nan_to_num(np.sqrt(np.mean(seen[cycles > cycles[-1] - 1] ** 2, axis=0)))
        cycles, seen = np.append(cycles, slow), np.vstack([seen, np.tile(level, (20, 1))])
    return cycles, seen
