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
    inductance = winding_inductance_h(design)
    basis = solver.discretisation.basis
    return Twin(Contents(solver, tuple(regimes), lambda: basis, inductance, energised))
