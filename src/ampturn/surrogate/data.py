"""Training data: cases in rows, what their columns mean, and how to split them."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from ampturn.errors import InputError
from ampturn.results import Array

MIN_CASES = 5
MAX_INPUTS = 256
MAX_VALUES = 200_000_000
MAX_MAGNITUDE = 1e30
MIN_RUNS = 4
HELD_OUT_SHARE = 0.15
_LARGEST_FOLD = 2000


@dataclass(frozen=True, eq=False)
class Columns:
    """What inputs and outputs mean. On a mesh, outputs run field by field, then point by point."""

    inputs: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()
    """A name for each output, or on a mesh for each field. Empty where the data has none."""
    points: Array | None = None
    """(points, 3), in the length unit of the data."""
    cell_types: tuple[str, ...] = ()
    cells: tuple[Array, ...] = ()
    quantities: tuple[str, ...] = ()
    """For each name in `outputs`, what it measures; those of one quantity share a scale."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Cases of (cases, inputs) and (cases, outputs). Use `of` to check arrays from outside."""

    inputs: Array
    outputs: Array
    groups: Array | None = None
    """The run of each case. A split keeps each run whole, since its neighbouring instants leak."""
    columns: Columns = field(default_factory=Columns)

    @classmethod
    def of(
        cls,
        inputs: ArrayLike,
        outputs: ArrayLike,
        groups: ArrayLike | None = None,
        columns: Columns | None = None,
        source: str = "The data",
    ) -> Dataset:
        x, y = matrix(inputs, f"{source}: inputs"), matrix(outputs, f"{source}: outputs")
        if len(x) != len(y):
            raise InputError(
                f"{source}: inputs has {len(x)} rows, but outputs has {len(y)}. "
                "Give each one row a case."
            )
        if len(x) < MIN_CASES:
            raise InputError(
                f"{source} has {len(x)} cases. Fitting and scoring take at least {MIN_CASES}."
            )
        if x.shape[1] > MAX_INPUTS:
            raise InputError(f"{source} has {x.shape[1]} inputs; the limit is {MAX_INPUTS}.")
        check_size(x.size + y.size, source)
        if not np.ptp(x, axis=0).any():
            raise InputError(f"{source}: every case has the same inputs. Vary at least one.")
        return cls(x, y, _run_numbers(groups, len(x), source), columns or Columns())

    def __len__(self) -> int:
        return len(self.inputs)

    def rows(self, chosen: Array) -> Dataset:
        groups = None if self.groups is None else self.groups[chosen]
        return replace(
            self, inputs=self.inputs[chosen], outputs=self.outputs[chosen], groups=groups
        )

    def split(self, seed: int) -> tuple[Dataset, Dataset]:
        """The cases to fit, and those held out."""
        held = hold_out(self.inputs, self.groups, seed)
        return self.rows(~held), self.rows(held)


def folds(inputs: Array, groups: Array | None, count: int, seed: int) -> list[Array]:
    """Up to `count` disjoint masks of cases to hold out, each made of whole runs.

    Without runs, cases that repeat the same inputs stay together.
    Where there are enough others, the runs that set an input's range are never held out: a model
    is used inside its range, so that is where it is scored.
    """
    if groups is None or len(np.unique(groups)) < 2:
        groups = _repeats(inputs)
    runs = np.unique(groups)
    varied = inputs[:, np.ptp(inputs, axis=0) > 0]
    inner = np.setdiff1d(runs, groups[np.r_[varied.argmin(axis=0), varied.argmax(axis=0)]])
    free = np.random.default_rng(seed).permutation(inner if 2 * len(inner) >= len(runs) else runs)
    parts = np.array_split(free, min(max(count, len(inputs) // _LARGEST_FOLD), len(free)))
    return [np.isin(groups, part) for part in parts[:count]]


def hold_out(inputs: Array, groups: Array | None, seed: int) -> Array:
    """A mask of about `HELD_OUT_SHARE` of the cases, and of some 2,000 at most."""
    return folds(inputs, groups, round(1 / HELD_OUT_SHARE), seed)[0]


def matrix(values: ArrayLike, name: str) -> Array:
    """Finite real numbers as (rows, columns). Axes after the first are flattened."""
    try:
        array = np.asarray(values).astype(float, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be real numbers in rows of equal length.") from error
    if array.ndim == 0 or array.size == 0:
        raise InputError(f"{name} has shape {array.shape}. Give one row a case.")
    array = array.reshape(len(array), -1)
    if not -MAX_MAGNITUDE < array.min() <= array.max() < MAX_MAGNITUDE:
        row, column = np.argwhere(~(np.abs(array) < MAX_MAGNITUDE))[0]
        raise InputError(
            f"{name}[{row}, {column}] is {array[row, column]}. Values must be finite and "
            f"below {MAX_MAGNITUDE:g}: correct that case, or remove it."
        )
    return array


def check_size(values: int, source: str) -> None:
    if values > MAX_VALUES:
        raise InputError(
            f"{source} holds {values:,} values; the limit is {MAX_VALUES:,}. "
            "Use fewer points or cases."
        )


def _repeats(inputs: Array) -> Array:
    """For each case, the first that has its inputs; or itself, if too few are distinct to split."""
    rows = np.ascontiguousarray(inputs + 0.0)  # the sum turns −0 into 0
    _, first, which = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), True, True)
    return first[which] if len(first) >= MIN_RUNS else np.arange(len(rows))


def _run_numbers(groups: ArrayLike | None, cases: int, source: str) -> Array | None:
    if groups is None:
        return None
    labels = np.asarray(groups)
    if labels.shape != (cases,):
        raise InputError(f"{source}: groups has shape {labels.shape}; it must be ({cases},).")
    runs, numbers = np.unique(labels, return_inverse=True)
    if len(runs) < MIN_RUNS:
        raise InputError(
            f"{source} has {len(runs)} runs. Holding out whole runs takes at least {MIN_RUNS}: "
            "add runs, or do not group the cases."
        )
    return numbers
