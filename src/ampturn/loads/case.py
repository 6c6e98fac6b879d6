"""What lay behind a load."""

import cmath
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ampturn.circuit.fault import FaultCurrents
from ampturn.design.model import Design
from ampturn.design.parts import tap_text
from ampturn.results import PHASES, Array


@dataclass(frozen=True, eq=False)
class Recorded:
    """Coil currents on a grid that is fine enough for its nearest sample to serve."""

    time_s: Array
    coil_currents_a: Array

    def at(self, times_s: Array) -> Array:
        """Past its end they stand still, as a sudden end would shake the windings."""
        rows = np.interp(times_s, self.time_s, np.arange(len(self.time_s)))
        return self.coil_currents_a[np.rint(rows).astype(int)]


@dataclass(frozen=True, eq=False)
class Case:
    """One instant of one event, on one limb, as one model sees it."""

    design: Design
    """At the case's tap."""
    kind: str
    """A type of fault, "inrush", or what a record or a stream showed."""
    model: str = ""
    side: str = ""
    fault: FaultCurrents | None = None
    angle_deg: float | None = None
    time_s: float = 0.0
    limb: int = 0
    cut: int = 0
    moved: tuple[str, ...] = ()
    """The windings that are out of line, by `shift_m`."""
    shift_m: float = 0.0
    effect: str = ""
    """What raised the load above the static one of balanced currents."""
    recorded: Recorded | None = None
    """The currents, where a record gives them in place of a `fault`."""

    @classmethod
    def of(cls, currents: FaultCurrents, model: str, angle_deg: float | None) -> Case:
        fault = currents.fault
        return cls(currents.design, fault.type, model, fault.side, currents, angle_deg)

    def at(self, time_s: float) -> Case:
        return replace(self, time_s=float(time_s))

    def placed_as(self, other: Case) -> Case:
        """In the geometry of another case."""
        return replace(self, moved=other.moved, shift_m=other.shift_m)

    @property
    def turn(self) -> complex:
        """Takes a fault's complex currents to those of this angle of inception."""
        return cmath.exp(1j * math.radians(self.angle_deg or 0))

    def coil_currents_a(self, times_s: Array | None = None) -> Array:
        """Of the case's fault: (coils,) at its own instant, or (samples, coils) at others."""
        if times_s is None:
            return self.coil_currents_a(np.array([self.time_s]))[0]
        if self.recorded:
            return self.recorded.at(times_s)
        assert self.fault is not None
        return (self.fault.at_every_angle(times_s) * self.turn).imag

    def to_json(self) -> dict[str, Any]:
        return {
            "description": self.describe(),
            "side": self.side or None,
            "type": self.kind,
            "fed_from": list(self.fault.fault.fed_from or ()) if self.fault else [],
            "tap": self.design.tap,
            "angle_deg": None if self.angle_deg is None else round(self.angle_deg, 1),
            "time_s": round(self.time_s, 6),
            "limb": PHASES[self.limb],
            "model": self.model or None,
            "moved_winding": " and ".join(self.moved) or None,
            "moved_mm": round(self.shift_m * 1e3, 3) + 0.0,
        }

    def describe(self) -> str:
        """Such as "three-phase on LV from HV, tap -8, HV 8.4 mm high, planar"."""
        parts = [f"{self.kind} on {self.side}" if self.side else self.kind]
        if self.fault:
            fault = self.fault.fault
            kind = fault.type if self.design.phases == 3 else "short circuit"
            parts = [f"{kind} on {fault.side} from {' and '.join(fault.fed_from or ())}"]
            if fault.system_zero_ratio != 1:
                parts.append(f"system Z0/Z1 = {fault.system_zero_ratio:g}".replace("inf", "∞"))
        if self.design.taps:
            parts.append(f"tap {tap_text(self.design.tap)}")
        if self.moved:
            way = "high" if self.shift_m > 0 else "low"
            parts.append(f"{' and '.join(self.moved)} {abs(self.shift_m) * 1e3:.3g} mm {way}")
        return ", ".join(filter(None, [*parts, self.model, self.effect]))
