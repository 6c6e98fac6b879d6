"""Between a user's numbers and a regressor's: scaling of both sides, and PCA of the outputs."""

from dataclasses import dataclass, replace

import numpy as np

from ampturn.errors import InputError, check_range
from ampturn.results import Array
from ampturn.surrogate.data import Dataset
from ampturn.surrogate.regressor import check_choice

SCALINGS = ("auto", "linear", "log", "root", "range", "none")
FEW_OUTPUTS = 32
_ROUND_OFF = 1e-14
_NEW_QUANTITY_DECADES = 1.5


@dataclass(frozen=True)
class Coding:
    """How a family wants its data."""

    scaling: str = "auto"
    """Of the outputs. `linear` gives each quantity unit spread, `range` maps each output to 0..1,
    `log` fits relative error, and `root` fits the signed square root. `auto` is `log` where the
    data `follows_a_magnitude`, and otherwise `linear`."""
    roots: bool = False
    """Whether `auto` is `root` where the data `follows_a_square`."""
    modes: int | None = None
    """PCA modes. None takes the fewest that meet `tolerance`, and 0 fits the outputs directly."""
    tolerance: float = 1e-6
    """RMS of what the modes leave out, as a share of the outputs' RMS spread."""
    max_modes: int = 400
    direct_outputs: int = 8
    """Up to this many outputs need no PCA."""
    warp: bool = True
    """Whether an input that spans decades is also given on a compressed scale."""

    def __post_init__(self) -> None:
        check_choice("scaling", self.scaling, SCALINGS)
        check_range("modes", self.modes, 0, 10_000)
        check_range("max_modes", self.max_modes, 1, 10_000)
        check_range("tolerance", self.tolerance, 0, 0.5)


@dataclass(frozen=True, eq=False)
class InputCode:
    """The inputs, then asinh(x / knee) of some, then log|x| of some, each mapped to −1..1."""

    squashed: Array
    knee: Array
    logged: Array
    floor: Array
    centre: Array
    gain: Array

    def __call__(self, inputs: Array) -> Array:
        if len(self.centre) > inputs.shape[1]:
            inputs = _widened(inputs, self.squashed, self.knee, self.logged, self.floor)
        return (inputs - self.centre) * self.gain


@dataclass(frozen=True, eq=False)
class OutputCode:
    """Outputs are `centre + targets @ basis`, or with a 1D basis `centre + targets * basis`."""

    centre: Array
    basis: Array
    transform: str
    """What that sum is of: the outputs (`linear`), their `log` or their signed `root`."""

    def __call__(self, targets: Array) -> Array:
        if self.basis.ndim == 2 and len(targets) > len(self.basis):
            # The centre joins as one more mode, which saves a pass over a large result.
            padded = np.c_[targets, np.ones(len(targets), targets.dtype)]
            outputs = padded @ np.vstack([self.basis, self.centre])
        else:
            outputs = targets @ self.basis if self.basis.ndim == 2 else targets * self.basis
            outputs += self.centre
        if self.transform == "root":
            outputs *= np.abs(outputs)
        return np.exp(outputs, out=outputs) if self.transform == "log" else outputs

    def single(self) -> OutputCode:
        """In single precision, unless that would blur an output that varies little for its size."""
        change = np.abs(np.atleast_2d(self.basis)).max(axis=0)
        if ((change > 0) & (1e3 * change < np.abs(self.centre))).any():
            return self
        centre, basis = self.centre.astype(np.float32), self.basis.astype(np.float32)
        return replace(self, centre=centre, basis=basis)


def encode(data: Dataset, coding: Coding) -> tuple[InputCode, OutputCode, Array]:
    """Fit both codes, and give the (cases, targets) that a regressor is to learn."""
    scaling = coding.scaling
    if scaling == "auto":
        scaling = "log" if follows_a_magnitude(data) else "linear"
        scaling = "root" if coding.roots and follows_a_square(data) else scaling
    if scaling == "log" and data.outputs.min() <= 0:
        raise InputError(f"Log scaling needs positive outputs, but one is {data.outputs.min():g}.")
    return _input_code(data, coding.warp, scaling == "log"), *_output_code(data, coding, scaling)


def follows_a_magnitude(data: Dataset) -> bool:
    """Whether the outputs are a positive field that grows over decades with one input's size.

    |B| against current is the model case. Its logarithm is smooth in log|i|, where |B| itself
    has a corner at zero.
    """
    if data.outputs.shape[1] <= FEW_OUTPUTS or data.outputs.min() <= 0:
        return False
    return bool(np.ptp(_level(data)) > np.log(30) and _magnitude_correlation(data).max() > 0.9)


def follows_a_square(data: Dataset) -> bool:
    """Whether the outputs' roots are far nearer linear in the inputs' sizes than the outputs are.

    Force against current is the model case. A ReLU network can follow |i| down to zero, but not i².
    """
    outputs = data.outputs[:, :: max(data.outputs.shape[1] // 64, 1)]
    unit = data.inputs / np.maximum(np.abs(data.inputs).max(axis=0), 1e-300)
    basis = np.linalg.qr(np.c_[np.ones(len(unit)), unit, np.abs(unit)])[0]
    if len(basis) < 4 * basis.shape[1]:
        return False
    plain, root = (basis @ (basis.T @ values) for values in (outputs, _root(outputs)))
    errors = [np.linalg.norm(fitted - outputs, axis=0) for fitted in (plain, root * np.abs(root))]
    return bool(np.mean(errors[1] < 0.25 * errors[0]) > 0.9)


def quantity_scales(data: Dataset) -> Array:
    """A scale for each output: the RMS spread of all outputs that measure the same quantity."""
    spread = data.outputs.std(axis=0)
    spread[spread <= _ROUND_OFF * np.abs(data.outputs[0])] = 0
    if not spread.any():
        return np.ones_like(spread)
    if data.columns.quantities:
        kinds = np.unique(data.columns.quantities, return_inverse=True)[1]
        labels = np.repeat(kinds, len(spread) // len(kinds))
    else:
        labels = np.arange(len(spread)) if len(spread) <= FEW_OUTPUTS else _by_size(spread)
    scales = np.sqrt(np.bincount(labels, spread**2) / np.bincount(labels))[labels]
    if data.columns.quantities:
        return np.where(scales > 0, scales, 1.0)
    return np.where(scales > _ROUND_OFF * scales.max(), scales, scales.max())


def principal_modes(centred: Array, tolerance: float, max_modes: int) -> Array:
    """Orthonormal (modes, columns): the fewest that leave a share `tolerance` of the RMS.

    The eigenvectors of the smaller Gram matrix give them 3 to 4 times as fast as SciPy's `svds`,
    on fields of 10,000 values in 500 to 3,000 cases.
    """
    sketch = centred
    if min(centred.shape) > 5 * max_modes:  # a randomised range finder, with two power steps
        span = np.random.default_rng(0).standard_normal((len(centred), max_modes + 20))
        for _ in range(3):
            span = np.linalg.qr(centred @ np.linalg.qr(centred.T @ span)[0])[0]
        sketch = span.T @ centred
    wide = sketch.shape[1] > len(sketch)
    energy, vectors = np.linalg.eigh(sketch @ sketch.T if wide else sketch.T @ sketch)
    left = np.cumsum(np.maximum(energy, 0))
    count = np.count_nonzero(left >= tolerance**2 * left[-1]) if left[-1] else 1
    leading = vectors[:, ::-1][:, : min(count, max_modes)]
    return np.ascontiguousarray((np.linalg.qr(sketch.T @ leading)[0] if wide else leading).T)


def _output_code(data: Dataset, coding: Coding, scaling: str) -> tuple[OutputCode, Array]:
    transform = scaling if scaling in ("log", "root") else "linear"
    values = np.log(data.outputs) if scaling == "log" else data.outputs
    values = _root(values) if scaling == "root" else values
    centre = values.min(axis=0) if scaling == "range" else values.mean(axis=0)
    if scaling in ("linear", "root"):
        scale = quantity_scales(replace(data, outputs=values))
    elif scaling == "range":
        scale = np.where(np.ptp(values, axis=0) > 0, np.ptp(values, axis=0), 1.0)
    else:
        scale = np.ones(len(centre))
    scaled = (values - centre) / scale
    varies = np.ptp(values, axis=0) > 0  # an output that never moved comes out exactly
    if coding.modes == 0 or (coding.modes is None and len(centre) <= coding.direct_outputs):
        return OutputCode(centre, scale * varies, transform), scaled
    tolerance = 0 if coding.modes else coding.tolerance
    modes = principal_modes(scaled, tolerance, coding.modes or coding.max_modes)
    targets = scaled @ modes.T
    size = 1.0 if scaling == "none" else targets[:, 0].std() or 1.0
    return OutputCode(centre, modes * (size * scale * varies), transform), targets / size


def _input_code(data: Dataset, warp: bool, log_outputs: bool) -> InputCode:
    size = np.abs(data.inputs)
    heavy_tailed = (np.median(size, axis=0) < 0.1 * size.max(axis=0)) & _has_many_values(size)
    tracked = _magnitude_correlation(data) > 0.8 if log_outputs else np.zeros_like(heavy_tailed)
    squashed, logged = (
        np.flatnonzero(heavy_tailed & ~tracked & warp),
        np.flatnonzero(tracked & warp),
    )
    knee = np.array([np.quantile(column[column > 0], 0.1) for column in size.T[squashed]])
    floor = _floors(size)[logged]
    features = _widened(data.inputs, squashed, knee, logged, floor)
    low, high = features.min(axis=0), features.max(axis=0)
    gain = np.divide(2, high - low, out=np.zeros(len(low)), where=high > low)
    return InputCode(squashed, knee, logged, floor, (low + high) / 2, gain)


def _widened(inputs: Array, squashed: Array, knee: Array, logged: Array, floor: Array) -> Array:
    logs = np.log(np.maximum(np.abs(inputs[:, logged]), floor))
    return np.concatenate([inputs, np.arcsinh(inputs[:, squashed] / knee), logs], axis=1)


def _has_many_values(size: Array) -> Array:
    return np.array([len(np.unique(column)) > 3 for column in size.T])


def _floors(size: Array) -> Array:
    """Where each logarithm stops falling: far below the data, or just below where it has zeros."""
    least = np.where(size > 0, size, np.inf).min(axis=0)
    return np.where(np.isfinite(least), least, 1.0) / np.where(size.all(axis=0), 1e3, 2)


def _root(values: Array) -> Array:
    return np.sign(values) * np.sqrt(np.abs(values))


def _level(data: Dataset) -> Array:
    return np.log(data.outputs.mean(axis=1))


def _magnitude_correlation(data: Dataset) -> Array:
    """For each input, how closely the log of its size follows the log of the outputs' mean."""
    size = np.abs(data.inputs)
    logs, level = np.log(np.maximum(size, _floors(size))), _level(data)
    covariance = (level - level.mean()) @ (logs - logs.mean(axis=0)) / len(level)
    return np.abs(covariance) / (level.std() * logs.std(axis=0) + 1e-12) * _has_many_values(size)


def _by_size(spread: Array) -> Array:
    """Label unnamed outputs: a wide gap between their sizes marks another quantity."""
    decades = np.log10(np.maximum(spread, _ROUND_OFF**2 * spread.max()))
    order = np.argsort(decades)
    labels = np.empty(len(spread), int)
    labels[order] = np.r_[0, np.cumsum(np.diff(decades[order]) > _NEW_QUANTITY_DECADES)]
    return labels
