"""A trained model, with the error that it was measured to have and the inputs that it knows."""

import json
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ampturn.errors import InputError, OutsideDomainWarning
from ampturn.files.archive import load_archive, refusing_damage, save_archive
from ampturn.files.codec import decode, encode
from ampturn.results import Array
from ampturn.surrogate.data import Columns, matrix
from ampturn.surrogate.domain import Domain
from ampturn.surrogate.families import Member
from ampturn.surrogate.metrics import Scores

KIND, VERSION = "surrogate", 1
HOMES = {
    "Surrogate": "surrogate.model",
    "Member": "surrogate.families",
    "Domain": "surrogate.domain",
    "Columns": "surrogate.data",
    **dict.fromkeys(("InputCode", "OutputCode"), "surrogate.coding"),
    "GaussianProcess": "surrogate.gaussian",
    "Network": "surrogate.network",
    "Polynomial": "surrogate.polynomial",
    "Trees": "surrogate.trees",
}
"""The classes that a stored model may hold."""


@dataclass(frozen=True, eq=False)
class Surrogate:
    """A weighted sum of fitted families; unless `auto` found a blend better, of just one."""

    members: tuple[Member, ...]
    weights: tuple[float, ...]
    domain: Domain
    columns: Columns
    held_out: Scores
    """On cases that took no part in fitting or choosing the model that was scored."""
    training: dict[str, Any]
    """How it was trained and scored."""

    @property
    def family(self) -> str:
        return "+".join(dict.fromkeys(member.family for member in self.members))

    @property
    def input_names(self) -> tuple[str, ...]:
        return self.columns.inputs or tuple(f"x{k + 1}" for k in range(len(self.domain.low)))

    def predict(self, inputs: ArrayLike) -> Array:
        """(samples, inputs) to (samples, outputs). Warns of samples outside the training range."""
        x = self.shaped(inputs)
        if not len(x):
            return self.evaluate(self.domain.low[None])[:0]
        inside = self.domain.inside(x)
        if not inside.all():
            matrix(x, "inputs")
            warnings.warn(self._outside(x, inside), OutsideDomainWarning, stacklevel=2)
        return self.evaluate(x)

    def covers(self, inputs: ArrayLike) -> Array:
        """Whether each sample lies within the training range."""
        return np.asarray(self.domain.inside(self.shaped(inputs)).all(axis=1))

    def evaluate(self, inputs: Array) -> Array:
        """`predict` without its checks."""
        return blend(self.members, self.weights, inputs)

    def summary(self) -> dict[str, Any]:
        ranges = np.c_[self.domain.low, self.domain.high].tolist()
        parts = zip(self.members, self.weights, strict=True)
        return {
            "family": self.family,
            "input_range": dict(zip(self.input_names, ranges, strict=True)),
            "outputs": len(self.members[0].output_code.centre),
            "held_out": self.held_out,
            "members": [{**member.summary, "weight": weight} for member, weight in parts],
            **self.training,
        }

    def save(self, path: str | Path) -> None:
        arrays: dict[str, Array] = {}
        save_archive(path, KIND, VERSION, encode(self, arrays), arrays)

    def shaped(self, inputs: ArrayLike) -> Array:
        """`inputs` as (samples, inputs), or else a refusal."""
        count = len(self.domain.low)
        try:
            x = np.asarray(inputs).astype(float, casting="same_kind", copy=False)
        except (TypeError, ValueError) as error:
            raise InputError("inputs must be real numbers in rows of equal length.") from error
        if x.ndim != 2 or x.shape[1] != count:
            names = ", ".join(self.input_names)
            raise InputError(f"inputs has shape {x.shape}; it must be (samples, {count}): {names}.")
        return x

    def _outside(self, x: Array, inside: Array) -> str:
        row, column = np.argwhere(~inside)[0]
        if column < x.shape[1]:
            cause = (
                f"{self.input_names[column]} is {x[row, column]:g}, and it was trained on "
                f"{self.domain.low[column]:g} to {self.domain.high[column]:g}"
            )
        else:
            tie = np.abs(self.domain.ties[:, column - x.shape[1]]) * (
                self.domain.high - self.domain.low
            )
            names = ", ".join(self.input_names[k] for k in np.flatnonzero(tie > 0.01))
            cause = f"{names} break a linear relation that held in all training cases"
        return (
            f"{np.count_nonzero(~inside.all(axis=1))} of {len(x)} samples lie outside the range "
            f"of the model's training, where its error is unknown. In sample {row + 1}, {cause}."
        )


def blend(members: tuple[Member, ...], weights: tuple[float, ...], inputs: Array) -> Array:
    if len(members) == 1:
        return members[0](inputs)
    return np.asarray(sum(w * member(inputs) for member, w in zip(members, weights, strict=True)))


def load_surrogate(path: str | Path) -> Surrogate:
    """Open a model that `train` or `tune` saved."""
    _, meta, arrays = load_archive(path, KIND, VERSION)
    with refusing_damage(path):
        model: Surrogate = decode(meta, arrays, HOMES)
        middle = (model.domain.low + model.domain.high)[None] / 2
        model.covers(middle)
        predicted = model.evaluate(middle)
        if predicted.dtype.kind != "f" or not np.isfinite(predicted).all():
            raise ValueError("it predicts values that are not finite")
        _check_columns(model.columns, predicted.shape[1])
        _check_notes(model.summary())
        return model


def _check_columns(columns: Columns, outputs: int) -> None:
    for names in (columns.inputs, columns.outputs, columns.quantities, columns.cell_types):
        if not isinstance(names, tuple) or not all(isinstance(name, str) for name in names):
            raise ValueError("a column's name is not text")
    points, fields = columns.points, len(columns.outputs)
    if points is None:
        fitting = fields in (0, outputs)
    else:
        fitting = points.dtype.kind == "f" and points.shape == (outputs / fields, 3)
    if not fitting:
        raise ValueError("its names and points do not match its outputs")


def _check_notes(summary: dict[str, Any]) -> None:
    """That it says what it was trained on and how well it did."""
    json.dumps(summary)
    figures = [summary["cases"], summary["held_out_cases"], summary["held_out_runs"]]
    for scores in (summary["held_out"], *summary["held_out_by_output"].values()):
        figures += [scores[name] for name in Scores.__annotations__]
    if None in figures[:2] or not all(isinstance(f, int | float | None) for f in figures):
        raise ValueError("its held-out error is not in numbers")
