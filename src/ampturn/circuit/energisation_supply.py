"""What is closed on to a transformer, and the circuit that this makes."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ampturn.circuit.connections import Connections
from ampturn.circuit.energisation_steps import Network
from ampturn.design.curve import MU0
from ampturn.design.model import Design
from ampturn.design.parts import POSITIVE_SEQUENCE
from ampturn.errors import InputError, check_range
from ampturn.results import Array

MAX_DELAY_S = 1.0
_MAX_RESIDUAL_SUM_PU = 0.15
_RETURN_PER_LIMB_WIDTH = 3.0
"""Permeance from yoke to yoke, over μ0 and the limb's width. Set against 3D, to err high."""


@dataclass(frozen=True, eq=False)
class Supply:
    """A sinusoidal source with an earthed star point, closed on to the terminal `side`."""

    design: Design
    side: str
    voltage_pu: float = 1.0
    r_ohm: float = 0.0
    x_ohm: float = 0.0
    """Of the source, in each line."""
    load_ohm: Mapping[str, float] = field(default_factory=dict)
    """By terminal: a resistor from each line to earth. The other terminals are open."""
    tie_limbs: bool = False
    """Whether a lossless loop round the limbs stands for the yokes: `on_independent_limbs`."""

    def __post_init__(self) -> None:
        terminal = self.design.terminal(self.side)
        object.__setattr__(self, "side", terminal.name)
        loads = {self.design.terminal(name).name: ohm for name, ohm in self.load_ohm.items()}
        object.__setattr__(self, "load_ohm", loads)
        for name in (self.side, *loads):
            if self.design.terminal(name).buried:
                raise InputError(f"{name} is a buried delta: it has no lines to energise or load.")
        if self.side in loads:
            raise InputError(f"{self.side} is the energised side. Put the load on another.")
        check_range("The voltage", self.voltage_pu, 0.01, 2, "pu")
        check_range("The source's resistance", self.r_ohm, 0, 1e9, "Ω")
        check_range("The source's reactance", self.x_ohm, 0, 1e9, "Ω")
        for name, ohm in loads.items():
            check_range(f"The load on {name}", ohm, 0, 1e9, "Ω")

    def on_independent_limbs(self, are_independent: bool) -> Supply:
        """This supply as a field model needs it whose limbs are independent, or are not.

        On independent limbs with no earth and no delta, a star point would drift until a saturated
        limb drew no current. The yokes stop that, since any sum of the limbs' fluxes must return
        through the air, or through return limbs that soon saturate.
        """
        design = self.design
        floats = not design.terminal(self.side).is_earthed_star
        floats &= all(terminal.connection == "star" for terminal in design.terminals)
        return replace(self, tie_limbs=floats and are_independent and design.phases == 3)

    @cached_property
    def connections(self) -> Connections:
        return Connections(self.design)

    @property
    def omega(self) -> float:
        return 2 * math.pi * self.design.frequency_hz

    @cached_property
    def legs(self) -> Array:
        """(coils, phases): one ampere in each energised leg's main windings."""
        return self.connections.main_coils(self.side)

    @cached_property
    def leading_coils(self) -> Array:
        """(phases,): of each energised leg, the coil with the most turns."""
        turns = np.repeat(self.design.path_turns, self.design.phases)[:, None]
        return np.abs(self.legs * turns).argmax(axis=0)

    def leg_currents_a(self, coil_currents_a: Array) -> Array:
        """(..., phases): the current of each energised leg, over all of its parallel paths."""
        turns = np.repeat(self.design.path_turns, self.design.phases)[:, None]
        weights = np.sign(self.legs) * turns
        return coil_currents_a @ weights / np.sum(weights * self.legs, axis=0)

    @cached_property
    def rated_flux_linkage_wb(self) -> float:
        """The peak, in one energised leg's main windings."""
        share = self.connections.main_turns(self.side) / self.design.terminal_turns(self.side)
        return math.sqrt(2) * share * self.design.leg_voltage_v(self.side) / self.omega

    @cached_property
    def rated_current_a(self) -> float:
        """The peak, in one energised leg."""
        design = self.design
        return math.sqrt(2) * design.rating_va / design.phases / design.leg_voltage_v(self.side)

    def line_voltages_v(self, angle_deg: Array) -> Array:
        """(closings, phases): complex peaks, whose imaginary part is the voltage at t = 0."""
        phases = self.design.phases
        peak = math.sqrt(2 / phases) * self.design.voltage_v(self.side) * self.voltage_pu
        return peak * np.exp(1j * np.radians(angle_deg))[:, None] * POSITIVE_SEQUENCE[:phases]

    def network(self, poles: Collection[int], angle_deg: Array, holding_a: Array) -> Network | None:
        """The circuit with `poles` closed, or None if the source can drive no current."""
        design = self.design
        loops = self.connections.loops(
            {self.side: poles} | dict.fromkeys(self.load_ohm, range(design.phases))
        )
        paths, lines = loops.coil_currents, loops.line_currents[self.side]
        if not lines.any():
            return None
        copper = np.repeat(design.path_ohm, design.phases)
        resistance = paths.T * copper @ paths + loops.neutral_r_ohm + self.r_ohm * lines.T @ lines
        for name, ohm in self.load_ohm.items():
            resistance += ohm * loops.line_currents[name].T @ loops.line_currents[name]
        series = (loops.neutral_x_ohm + self.x_ohm * lines.T @ lines) / self.omega
        wires = paths
        if self.tie_limbs:
            paths = np.column_stack([wires, self.legs.sum(axis=1)])
            wires, lines = (np.pad(matrix, ((0, 0), (0, 1))) for matrix in (wires, lines))
            resistance, series = (np.pad(matrix, (0, 1)) for matrix in (resistance, series))
            permeance = _RETURN_PER_LIMB_WIDTH * MU0 * design.core.limb_width_m
            series[-1, -1] = permeance * self.connections.main_turns(self.side) ** 2
        per_limb = self.connections.limb_ampere_turns
        # A loop whose turns cancel is measured by those on its way out.
        turns = np.maximum(np.abs(per_limb @ paths), per_limb @ np.abs(paths) / 2).max(axis=0)
        return Network(
            paths=paths,
            wires=wires,
            lines=lines,
            resistance_ohm=resistance,
            series_h=series,
            source_v=self.line_voltages_v(angle_deg) @ lines,
            omega=self.omega,
            holding_a=(holding_a - holding_a @ np.linalg.pinv(paths).T @ paths.T).round(12),
            rated_wb=self.rated_flux_linkage_wb * turns / self.connections.main_turns(self.side),
        )

    def residual_flux(self, given: float | Sequence[float]) -> tuple[float, ...]:
        """One value for each limb. One value for three limbs is limb A's; B and C share its return.

        The fluxes of a three-limb core sum to zero, so a small sum is spread over the limbs.
        """
        values, phases = np.atleast_1d(np.asarray(given, dtype=float)), self.design.phases
        if values.shape not in ((1,), (phases,)):
            wanted = "one" if phases == 1 else "three, for limbs A, B and C"
            raise InputError(f"The residual flux has {values.size} values. Give {wanted}.")
        for value in values:
            check_range("The residual flux", value, -1, 1, "pu")
        if len(values) < phases:
            values = values * [1, -0.5, -0.5]
        if self.design.core.type == "three-limb":
            if abs(values.sum()) > _MAX_RESIDUAL_SUM_PU:
                raise InputError(
                    f"The residual fluxes {', '.join(f'{v:g}' for v in values)} pu sum to "
                    f"{values.sum():.3g}. Those of a three-limb core sum to zero, since it has no "
                    "other path to hold them: for example 0.8, -0.4, -0.4."
                )
            values = (values - values.mean()).round(12)
        return tuple((values + 0.0).tolist())

    def pole_delays(self, given: Sequence[float] | None) -> tuple[float, ...]:
        """One delay in seconds for each pole."""
        phases = self.design.phases
        delays = (0.0,) * phases if given is None else tuple(map(float, given))
        if len(delays) != phases:
            raise InputError(f"There are {len(delays)} pole delays. Give {phases}, one a pole.")
        for delay in delays:
            check_range("A pole's delay", delay * 1e3, 0, MAX_DELAY_S * 1e3, "ms")
        return delays
