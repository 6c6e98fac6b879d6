"""The regimes of a twin in which the core saturates."""

from pathlib import Path

from ampturn.fem.solver import Solver
from ampturn.twin.inrush.legs import Legs
from ampturn.twin.inrush.saturation import Saturation
from ampturn.twin.inrush.sweep import Sweep

Inrush = Sweep | Saturation


def build_inrush(
    solver: Solver,
    energised: str,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    checkpoint: Path | None = None,
) -> Inrush:
    """The regime that covers the inrush of the terminal `energised`.

    A three-phase 3D model is sampled on all cores unless `workers` or a Dask `scheduler` is given;
    the others are done before a second process could start. Finished solves are kept in the folder
    `checkpoint`, from which an interrupted build resumes.
    """
    from ampturn.twin.inrush.learning import saturate
    from ampturn.twin.inrush.sampling import Sampler
    from ampturn.twin.inrush.sweeping import sweep
    from ampturn.workers import executor

    legs = Legs(solver.design, solver.design.terminal(energised).name)
    if workers is None and (not solver.traits.is_solid or legs.phases == 1):
        workers = 1
    with executor(workers, scheduler) as pool:
        sampler = Sampler(solver, pool if scheduler or pool.count > 1 else None, checkpoint)
        return sweep(sampler, legs) if legs.phases == 1 else saturate(sampler, legs)
