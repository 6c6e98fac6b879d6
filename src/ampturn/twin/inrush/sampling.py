"""Finite-element solves for a twin: on any number of workers, and kept so that a build resumes."""

import json
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, fields
from functools import lru_cache
from pathlib import Path

import numpy as np

from ampturn.design import design_from_dict
from ampturn.errors import AmpturnWarning, InputError
from ampturn.fem import newton
from ampturn.fem.solver import Solver
from ampturn.files.archive import load_archive, save_archive
from ampturn.files.identity import identity
from ampturn.results import Array
from ampturn.twin.inrush.legs import Legs

KIND, VERSION = "finished solve", 1


@dataclass(frozen=True, eq=False)
class Job:
    """Loops of coils that link given fluxes, with other currents flowing beside theirs."""

    paths: Array
    linkage_wb: Array
    beside_a: Array
    start: Array | None = None

    @classmethod
    def at(cls, legs: Legs, flux: Array, drive: Array, start: Array | None = None) -> Job:
        """The energised legs have the given flux, and the others the given drive."""
        own = np.arange(len(drive)) < legs.phases
        # Rounded, so that a resumed build asks for the same solves whatever its arithmetic.
        linkage = flux[: legs.phases].round(4) * legs.weber_per_tesla[own]
        beside = legs.coil_currents_a(np.where(own, 0, drive.round(5) + 0.0))
        return cls(legs.paths[:, own], linkage, beside, start)


@dataclass(frozen=True, eq=False)
class Sample:
    """A converged field and its tangents."""

    state: Array
    currents_a: Array
    flux_linkage_wb: Array
    tangents: Array
    """(coils, state): d state / d current."""
    inductance_h: Array


def solve(solver: Solver, job: Job) -> Sample:
    found = newton.solve(
        solver.discretisation,
        job.beside_a,
        start=job.start,
        paths=job.paths,
        linkage_wb=job.linkage_wb,
    )
    tangent = solver.tangent(found)
    return Sample(
        found.state, found.currents_a, found.flux_linkage_wb, tangent.states, tangent.inductance_h
    )


def at_rest(solver: Solver) -> Sample:
    """The unit with no current, which needs no solve."""
    idle = np.zeros(solver.layout.coils)
    rest = newton.Solution(np.zeros(len(solver.discretisation.sources)), idle, idle, 0)
    tangent = solver.tangent(rest)
    return Sample(rest.state, idle, idle, tangent.states, tangent.inductance_h)


class Sampler:
    """Runs jobs, here if there are no `workers`.

    With a `folder`, each finished solve is written there and never repeated.
    """

    def __init__(
        self, solver: Solver, workers: Executor | None, folder: Path | None = None
    ) -> None:
        self.solver, self.workers, self.folder = solver, workers, folder
        self._recipe = json.dumps([solver.design.to_dict(), solver.model, solver.refinement])

    def start(self, jobs: Sequence[Job]) -> Iterator[Sample]:
        """Hand the jobs to the workers now, and yield their samples in order when asked."""
        kept = [self._read(job) for job in jobs]
        todo = [job for job, sample in zip(jobs, kept, strict=True) if sample is None]
        fresh: Iterator[Sample]
        if self.workers is None:
            fresh = (solve(self.solver, job) for job in todo)
        else:
            fresh = self.workers.map(_solve_remotely, [self._recipe] * len(todo), todo)
        return (
            sample or self._write(job, next(fresh)) for job, sample in zip(jobs, kept, strict=True)
        )

    def _path(self, job: Job) -> Path | None:
        if self.folder is None:
            return None
        key = identity(self._recipe, job.paths, job.linkage_wb, job.beside_a)
        return self.folder / f"{key}.solve"

    def _read(self, job: Job) -> Sample | None:
        path = self._path(job)
        if path is None or not path.exists():
            return None
        try:
            return read_sample(path)
        except InputError:
            path.unlink(missing_ok=True)  # It is solved again.
            return None

    def _write(self, job: Job, sample: Sample) -> Sample:
        if path := self._path(job):
            try:
                save_archive(path, KIND, VERSION, {}, vars(sample))
            except InputError as error:
                self.folder = None
                warnings.warn(
                    f"This build cannot be resumed: {error}", AmpturnWarning, stacklevel=2
                )
        return sample


def read_sample(path: Path) -> Sample:
    arrays = load_archive(path, KIND, VERSION)[2]
    if set(arrays) != {field.name for field in fields(Sample)}:
        raise InputError(f"{path} is damaged. Delete it, and it is solved again.")
    return Sample(**arrays)


def _solve_remotely(recipe: str, job: Job) -> Sample:
    return solve(_solver(recipe), job)


@lru_cache(maxsize=1)
def _solver(recipe: str) -> Solver:
    design, model, refinement = json.loads(recipe)
    return Solver(design_from_dict(design), model, refinement=refinement)
