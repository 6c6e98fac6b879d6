"""From a design to its twin."""

from pathlib import Path

import numpy as np

from ampturn.design.model import Design
from ampturn.errors import InputError
from ampturn.fem.impedance import winding_inductance_h
from ampturn.fem.solver import Solver
from ampturn.threads import one_thread
from ampturn.twin.core import Twin
from ampturn.twin.regime import Regime
from ampturn.twin.storage import Contents


def has_inrush_twin(design: Design) -> bool:
    """Such a twin takes each leg to be one series path on one limb."""
    return not (design.has_loops or design.is_shifting)


@one_thread()
def build_twin(
    design: Design,
    model: str = "axisymmetric",
    *,
    energised: str | None = None,
    family: str | None = None,
    refinement: float = 1.0,
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoint: Path | None = None,
) -> Twin:
    """Sample the solver, fit a twin of through-faults, and measure its error on other solves.

    `energised` names a terminal whose inrush the twin covers too. Its solves run on `workers`
    processes or on the Dask `scheduler`, and are kept in the folder `checkpoint` to resume from.
    `family` puts a learned model of that family in place of the quadratic form.
    """
    solver = Solver(design, model, refinement=refinement)
    energised = None if energised is None else design.terminal(energised).name
    if energised is not None and not has_inrush_twin(design):
        raise InputError(
            f"{design.name} has parallel paths, foil or phase-shifting windings, which a twin of "
            "inrush cannot cover. An inrush study steps the solver itself on such a unit."
        )
    regimes: list[Regime] = []
    if np.count_nonzero(design.turns) > 1:
        if family is None:
            from ampturn.twin.fault.build import build_through_fault

            regimes.append(build_through_fault(solver))
        else:
            from ampturn.twin.fault.learned import build_learned

            regimes.append(build_learned(solver, family))
    elif energised is None:
        raise InputError(
            f"{design.name} has one winding, so no fault can pass through it. "
            "Name the energised terminal to build a twin of its inrush."
        )
    if energised is not None:
        from ampturn.twin.inrush import build_inrush

        regimes.append(
            build_inrush(
                solver, energised, workers=workers, scheduler=scheduler, checkpoint=checkpoint
            )
        )
    # A foil's currents all but cancel its radial field, so they must be those of this very field.
    is_own = design.has_loops and solver.traits.is_solid
    inductance = solver.phase_inductance_h if is_own else winding_inductance_h(design)
    basis = solver.discretisation.basis
    return Twin(Contents(solver, tuple(regimes), lambda: basis, inductance, energised))
