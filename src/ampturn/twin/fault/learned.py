"""The through-fault regime with a learned family in place of the linear law.

The family predicts the weights of the field's principal modes, per unit of the currents' size. So
its relative error is the same at load current as in a fault, and no current gives no field.
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ampturn.fem.solver import Solver
from ampturn.results import Array
from ampturn.surrogate import FAMILIES, Dataset, Surrogate, fit
from ampturn.surrogate.coding import principal_modes
from ampturn.surrogate.data import Columns
from ampturn.surrogate.regressor import check_choice
from ampturn.twin.accuracy import through_fault_errors_pct
from ampturn.twin.fault.build import build_through_fault
from ampturn.twin.fault.region import Region
from ampturn.twin.regime import Modes

_SOLVES_A_DIMENSION = 200
_MAX_SOLVES = 2000
_MODE_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False)
class LearnedRegime:
    kind: ClassVar[str] = "learned"

    faults: Region
    model: Surrogate
    modes: Modes
    errors_pct: dict[str, float]

    @property
    def domain(self) -> str:
        return f"through-faults up to a bolted one, learned by {self.model.family}"

    def covers(self, coil_currents_a: Array) -> Array:
        return self.faults.covers(coil_currents_a)

    def blend(self, coil_currents_a: Array, table: Array) -> Array:
        inputs, size = _inputs(self.faults, coil_currents_a)
        return (self.model.evaluate(inputs) * size).astype(table.dtype) @ table


def build_learned(solver: Solver, family: str, **options: Any) -> LearnedRegime:
    """Train `family` on solves across the through-fault domain, and score it on others."""
    check_choice("family", family, FAMILIES)
    faults, rng = build_through_fault(solver).faults, np.random.default_rng(0)
    count = min(_SOLVES_A_DIMENSION * faults.space.dimensions, _MAX_SOLVES)
    # Half spread evenly out to the edge, and half reach down from there by three decades.
    shares = np.r_[1e-3, rng.permutation(np.geomspace(1e-3, 1e3, count - 1)).clip(max=1)]
    shares *= np.minimum(rng.uniform(0.1, 1.3, count), 1)
    fitted = faults.draw(count, rng) * shares[:, None]
    held_out = faults.draw(count // 5, rng) * rng.choice(shares, (count // 5, 1))
    cases = np.vstack([fitted, held_out])
    inputs, size = _inputs(faults, cases)
    states = np.array([solution.state for solution in solver.sweep(cases)])

    loads = solver.load_per_ampere(states / size)
    loads /= np.abs(loads).max(axis=(0, 1, 3), keepdims=True)
    loads = loads.reshape(len(cases), -1)
    weights = loads @ principal_modes(loads[:count], _MODE_TOLERANCE, 32).T
    modes = np.linalg.lstsq(weights[:count], (states / size)[:count])[0]
    data = Dataset(inputs, weights, columns=Columns(quantities=("weight",)))
    known, unseen = data.rows(np.arange(count)), data.rows(np.arange(count, len(cases)))
    model = fit(known, family, test=unseen, **options)

    estimates = model.evaluate(unseen.inputs) * size[count:] @ modes
    errors = through_fault_errors_pct(solver, estimates, states[count:])
    return LearnedRegime(faults, model, Modes.of(solver, modes), errors)


def _inputs(faults: Region, coil_currents_a: Array) -> tuple[Array, Array]:
    """The direction of the balanced currents with their leakage flux, and their size."""
    coordinates = coil_currents_a @ faults.space.coordinates
    size = np.linalg.norm(coordinates, axis=1, keepdims=True)
    flux_pu = np.abs(coil_currents_a @ faults.measures).max(axis=1)
    return np.c_[coordinates / np.where(size > 0, size, 1), flux_pu], size
