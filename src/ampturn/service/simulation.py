"""Made-up currents for the demonstration: a past of faults, and a live feed."""

import threading
from datetime import datetime, timedelta
from itertools import count

import numpy as np

from ampturn.circuit.fault import Fault, FaultCurrents
from ampturn.records.record import Channel, Record
from ampturn.results import Array
from ampturn.service.unit import UnitInService
from ampturn.twin import Twin

_PER_CYCLE = 80
_BLOCK_CYCLES = 5
_PAST_EVENTS = 9
_LOAD_PU = 0.7


def simulate_past(unit: UnitInService) -> None:
    """Put some faults of the last two years in the ledger."""
    random = np.random.default_rng(0)
    with unit.opened() as (replayer, ledger):
        for number, days in enumerate(np.sort(random.uniform(1, 730, _PAST_EVENTS))[::-1], 1):
            times_s, lines = _episode(unit.twin, random, 3)
            columns = [
                (f"{side} I{'ABC'[p]}", i) for side in lines for p, i in enumerate(lines[side].T)
            ]
            channels = tuple(Channel(k, name, "A", i) for k, (name, i) in enumerate(columns, 1))
            start = datetime.now().replace(microsecond=0) - timedelta(days=days)
            record = Record(f"simulated-{number}", times_s, channels, "Simulated", start=start)
            mapping = {side: [name for name, _ in columns if name[:-3] == side] for side in lines}
            replayer.replay(record, mapping, tap=0, ledger=ledger)


def simulate_feed(unit: UnitInService, stop: threading.Event) -> None:
    """Stream load, with a fault every few seconds, in real time until `stop` is set."""
    design, random = unit.twin.design, np.random.default_rng(1)
    with unit.streaming(unit.describe()["sides"], _PER_CYCLE * design.frequency_hz):
        for episode in count():
            times_s, lines = _episode(unit.twin, random, 400 if episode else 50)
            for start in range(0, len(times_s), size := _BLOCK_CYCLES * _PER_CYCLE):
                if stop.wait(_BLOCK_CYCLES / design.frequency_hz):
                    return
                unit.push({side: values[start : start + size] for side, values in lines.items()})


def _episode(
    twin: Twin, random: np.random.Generator, load_cycles: int
) -> tuple[Array, dict[str, Array]]:
    """Load, then a fault at some distance beyond the second-highest side, as 0.5 % CTs see it."""
    design = twin.design
    live = sorted((t for t in design.terminals if not t.buried), key=lambda t: -t.voltage_v)
    side, cycles = live[:2][-1].name, int(random.integers(8, 25))
    fault = Fault(
        side,
        type=str(random.choice(["three-phase", "line-to-line"])),
        x_ohm=random.uniform(0, 0.12) * design.voltage_v(side) ** 2 / design.rating_va,
        x_over_r=15,
        angle_deg=random.uniform(0, 360),
        phase=str(random.choice(list("ABC"[: design.phases]))),
        cycles=cycles,
        load_pu=_LOAD_PU,
    )
    currents = FaultCurrents(design, twin.winding_inductance_h, fault)
    times_s = np.arange(-load_cycles * _PER_CYCLE, (cycles + 2) * _PER_CYCLE) / (
        _PER_CYCLE * design.frequency_hz
    )
    lines = {
        t.name: currents.line_currents(t.name, times_s) * random.normal(1, 0.005) for t in live
    }
    return times_s - times_s[0], lines
