"""A fault as a relay's through-fault monitor sees it: current, duration and I²t."""

from dataclasses import dataclass

import numpy as np

from ampturn.records.analysis.thresholds import DISTORTION
from ampturn.records.waveform import PER_CYCLE, Windows
from ampturn.results import Array


@dataclass(frozen=True)
class Duty:
    current_pu: float
    """The highest symmetrical RMS line current, per unit of rated."""
    duration_s: float
    i2t_a2s: Array
    """Of each line, while the fault lasts."""

    def plus(self, other: Duty) -> Duty:
        highest = max(self.current_pu, other.current_pu)
        return Duty(highest, self.duration_s + other.duration_s, self.i2t_a2s + other.i2t_a2s)


def fault_duty(lines_pu: Array, rated_a: Array, frequency_hz: float) -> Duty:
    """The fault lasts while the current of a cycle is nearer to its highest than to the load."""
    step_s, windows = 1 / (PER_CYCLE * frequency_hz), Windows.of(lines_pu)
    if len(windows.start):
        level, centres = windows.level, windows.start + PER_CYCLE // 2
        is_strong = windows.swing >= windows.swing.max() / np.sqrt(2)
        clean = level[is_strong & (windows.share(windows.distortion) < 2 * DISTORTION)]
        highest = clean.max() if len(clean) else level.max()
        around = np.interp(np.arange(len(lines_pu)), centres, level)
        during = lines_pu[around**2 >= (highest**2 + min(level.min(), highest / 2, 1) ** 2) / 2]
    else:
        during, highest = lines_pu, np.abs(lines_pu).max() / np.sqrt(2)
    return Duty(float(highest), len(during) * step_s, (during**2).sum(axis=0) * rated_a**2 * step_s)
