"""What every family supplies."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from ampturn.errors import InputError
from ampturn.results import Array


@dataclass(frozen=True, eq=False)
class Job:
    """The circumstances of one fit."""

    seed: int = 0
    deadline: float = math.inf
    """On the `time.monotonic` clock. A fit that reaches it returns what it has."""
    groups: Array | None = None

    @property
    def left_s(self) -> float:
        return self.deadline - time.monotonic()

    def share(self, fraction: float) -> Job:
        """This job, with a fraction of the time that is left."""
        return replace(self, deadline=time.monotonic() + fraction * max(self.left_s, 0))

    def at_least(self, seconds: float) -> Job:
        """This job, made longer if an earlier step has left it less than `seconds`."""
        return replace(self, deadline=max(self.deadline, time.monotonic() + seconds))


class Regressor(Protocol):
    """A frozen dataclass of arrays, which needs no training library."""

    def __call__(self, features: Array) -> Array:
        """(samples, features) to (samples, targets)."""

    @property
    def summary(self) -> dict[str, Any]:
        """What the fit chose, for people."""


def in_chunks(function: Callable[[Array], Array], rows: Array, size: int) -> Array:
    """Apply `function` to `size` rows at a time, so that its work arrays stay in the cache."""
    size = max(size, 1)
    if len(rows) <= size:
        return function(rows)
    return np.concatenate([function(rows[k : k + size]) for k in range(0, len(rows), size)])


def check_choice(name: str, value: str | None, choices: Any) -> None:
    if value is not None and value not in choices:
        raise InputError(f"There is no {name} {value!r}. Use {', '.join(choices)}.")
