"""A twin is a few regimes. Each writes the solver's state as a weighted sum of stored modes."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from ampturn.fem.solver import Solver
from ampturn.results import Array


@dataclass(frozen=True, eq=False)
class Modes:
    """Everything that is linear in the state, for each mode."""

    load_per_ampere: Array
    """(modes, cuts, 2, flat disks): hoop stress and axial force per ampere of a disk's coil."""
    flux_linkage_wb: Array
    """(modes, coils)"""
    field: Array
    """(modes, coefficients) in the model's field basis."""

    @classmethod
    def of(cls, solver: Solver, states: Array) -> Modes:
        model = solver.discretisation
        linkage = states @ np.vstack([model.sources, model.direct_inductance_h])
        return cls(solver.load_per_ampere(states), linkage, model.field_coefficients(states))


class Regime(Protocol):
    """One domain of coil currents, and the weights of the modes within it."""

    @property
    def kind(self) -> str:
        """Names it in a twin's accuracy."""

    @property
    def modes(self) -> Modes: ...

    @property
    def domain(self) -> str:
        """The currents that it covers, in a sentence for reports."""

    @property
    def errors_pct(self) -> dict[str, float]:
        """Largest error against held-out solves, as a share of the peak, by quantity.

        The keys are `hoop_stress`, `axial_force`, `flux_linkage`, `field_in_air` and
        `field_in_steel`; a regime may add more. It is not asked for a quantity that it leaves out.
        """

    def covers(self, coil_currents_a: Array) -> Array:
        """Whether each row of (samples, coils) lies where the error was measured."""

    def blend(self, coil_currents_a: Array, table: Array) -> Array:
        """Weigh the rows of (modes, columns) for each sample: (samples, columns), of its dtype."""
