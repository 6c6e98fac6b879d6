"""New cases in, and predictions out as CSV, VTU or `.npz`."""

import html
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ampturn.errors import InputError
from ampturn.files import kinds
from ampturn.files.atomic import atomic_write
from ampturn.files.cells import split_unit, to_number
from ampturn.files.mesh import write_vtu
from ampturn.files.table import read_table, write_csv
from ampturn.results import Array
from ampturn.surrogate.data import Columns, matrix
from ampturn.surrogate.exchange.columns import find, heading, numbers
from ampturn.surrogate.exchange.sources import read_npz
from ampturn.surrogate.model import Surrogate


def gather_cases(model: Surrogate, path: Path | None, typed: Sequence[str]) -> Array:
    """The cases of a file, then those that were typed."""
    if not path and not typed:
        raise InputError("Give the cases to predict: a table of inputs, or --at NAME=VALUE,...")
    read = [read_cases(path, model)] if path else []
    return np.vstack([*read, *(parse_case(text, model) for text in typed)])


def read_cases(path: str | Path, model: Surrogate) -> Array:
    """A model's inputs from an `.npz` or a table: by name where both have names, else in order."""
    if Path(path).suffix.lower() == ".npz":
        return model.shaped(matrix(read_npz(path, "inputs")["inputs"], f"{path}: inputs"))
    table, wanted = read_table(path), model.input_names
    names = [heading(table, k) for k in range(table.values.shape[1])]
    found = [find(names, name, table.source) for name in wanted]
    named = table.header and model.columns.inputs and not wanted[0].startswith("column ")
    if None in found and (named or len(names) != len(wanted)):
        raise InputError(
            f"{path} has no column {wanted[found.index(None)]!r}. "
            f"The model's inputs are {', '.join(wanted)}."
        )
    columns = [k for k in found if k is not None] if None not in found else range(len(wanted))
    for name, column in zip(wanted, columns, strict=True):
        _check_unit(names[column], name, f"{path}: column")
    return numbers(table, columns)


def _check_unit(given: str, trained: str, place: str) -> None:
    ours, theirs = split_unit(trained)[1], split_unit(given)[1]
    if ours and theirs and ours.casefold() != theirs.casefold():
        raise InputError(
            f"{place} {given!r} is in {theirs}, but the model was trained on {trained!r}. "
            f"Give it in {ours}."
        )


def parse_case(text: str, model: Surrogate) -> Array:
    """One case, typed as `t=0.01,V0=50`, or as its values in order."""
    names, items = model.input_names, [item.rpartition("=") for item in text.split(",")]
    order = [find(names, n, "--at") if n else k for k, (n, _, _) in enumerate(items)]
    values = [to_number(value.strip(), ".") for _, _, value in items]
    if (
        len(order) != len(names)
        or set(order) != set(range(len(names)))
        or not np.isfinite(values).all()
    ):
        pairs = zip(names, model.domain.high, strict=True)
        example = ",".join(f"{split_unit(name)[0]}={value:g}" for name, value in pairs)
        raise InputError(f"The case {text!r} must give a number for each input, as in {example}")
    places = np.argsort(np.array(order))
    for name, place in zip(names, places, strict=True):
        _check_unit(items[place][0].strip(), name, "--at:")
    return np.array(values)[places]


def write_predictions(
    path: str | Path, model: Surrogate, inputs: Array, outputs: Array
) -> list[Path]:
    """Write by the suffix of `path`. Several cases as VTU take a numbered file each."""
    path, kind = Path(path), kind_of(Path(path))
    if kind is kinds.FIELD:
        return _write_vtu(path, model.columns, outputs)
    if kind is kinds.PREDICTIONS:
        return [write_csv(path, kind, *rows(model, inputs, outputs))]
    with atomic_write(path, kind) as draft, draft.open("wb") as file:
        np.savez(file, inputs=inputs, outputs=outputs, in_range=model.covers(inputs))
    return [path]


def kind_of(path: Path) -> kinds.Kind:
    by_suffix = {".csv": kinds.PREDICTIONS, ".vtu": kinds.FIELD, ".npz": kinds.PREDICTED_ARRAYS}
    if path.suffix.lower() not in by_suffix:
        raise InputError(
            f"{path}: predictions are written as .csv, .vtu or .npz. Use one of these."
        )
    return by_suffix[path.suffix.lower()]


def extremes(model: Surrogate, inputs: Array, outputs: Array) -> tuple[list[str], list[list[Any]]]:
    """Each case's least and greatest value, field by field."""
    names = model.columns.outputs if model.columns.points is not None else ("all",)
    fields = outputs.reshape(len(outputs), len(names), -1)
    found = [
        [*x, name, float(values.min()), float(values.max())]
        for x, case in zip(inputs.tolist(), fields, strict=True)
        for name, values in zip(names, case, strict=True)
    ]
    return [*model.input_names, "Output", "Least", "Greatest"], found


def rows(
    model: Surrogate, inputs: Array, outputs: Array
) -> tuple[list[str], Iterable[Sequence[Any]]]:
    """A row for each case; on a mesh, for each point of each case."""
    columns, cases = model.columns, zip(inputs.tolist(), outputs, model.covers(inputs), strict=True)
    if columns.points is None:
        names = columns.outputs or [f"y{k + 1}" for k in range(outputs.shape[1])]
        by_case = ([*x, *y.tolist(), int(ok)] for x, y, ok in cases)
        return [*model.input_names, *names, "in_range"], by_case
    points = columns.points
    by_point = (
        [*x, *row, int(ok)]
        for x, y, ok in cases
        for row in np.c_[points, y.reshape(-1, len(points)).T].tolist()
    )
    return [*model.input_names, "x", "y", "z", *columns.outputs, "in_range"], by_point


def _write_vtu(path: Path, columns: Columns, outputs: Array) -> list[Path]:
    import meshio

    if columns.points is None:
        raise InputError(f"{path}: this model's data had no points, so write .csv or .npz instead.")
    cells = list(zip(columns.cell_types, columns.cells, strict=True))
    cells = cells or [("vertex", np.arange(len(columns.points))[:, None])]
    digits = len(str(len(outputs)))
    paths = [path.with_stem(f"{path.stem}_{k + 1:0{digits}}") for k in range(len(outputs))]
    for target, row in zip(paths if len(paths) > 1 else [path], outputs, strict=True):
        mesh = meshio.Mesh(columns.points, cells, point_data=_fields(columns, row))
        write_vtu(target, mesh)
    return paths if len(paths) > 1 else [path]


def _fields(columns: Columns, row: Array) -> dict[str, Array]:
    """Components named `B:x` are joined again as the vector `B`. meshio does not escape names."""
    parts: dict[str, list[Array]] = {}
    split = np.split(row, len(columns.outputs))
    for name, quantity, values in zip(columns.outputs, columns.quantities, split, strict=True):
        whole = quantity if name.startswith(f"{quantity}:") else name
        parts.setdefault(html.escape(whole), []).append(values)
    return {name: np.column_stack(p) if len(p) > 1 else p[0] for name, p in parts.items()}
