"""Gaussian processes with a length scale for each input, fitted by marginal likelihood.

Later PCA modes vary faster than the first, so each octave of modes has its own kernel. Where the
data is far likelier so, the kernel's axes are also sheared: a field often depends on a sum of
inputs, such as the net ampere-turns, much more than on each.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from ampturn.results import Array
from ampturn.surrogate.regressor import Job, check_choice, in_chunks
from ampturn.surrogate.ridge import cholesky, normal_equations, solve_ridge
from ampturn.threads import one_thread

KERNELS = ("rbf", "matern52", "matern32")
MAX_EXACT_CASES = 4000
"""Above this, kernels stand on `_CENTRES` of the cases and are fitted to ten times as many."""
_CENTRES = 2000
_SEARCH_CASES, _POLISH_CASES = 300, 1000
_FLOPS, _KERNEL_VALUES_A_SECOND = 2e10, 3e7
"""What one modest core gets through. Fixed rates keep a fit's size the same on every machine."""
_OWN_KERNELS = 8
_MAX_SHEARED_INPUTS = 8
_LOG_LENGTHS, _LOG_NUGGETS = (np.log(1e-2), np.log(1e4)), (np.log(1e-14), np.log(1e2))


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    centres: Array
    kernels: tuple[str, ...]
    metrics: Array
    """(kernels, features, features): each maps features to the space where its length is 1."""
    weights: tuple[Array, ...]
    """For each kernel, (centres, its targets)."""

    def __call__(self, features: Array) -> Array:
        return in_chunks(self._mean, features, 2**16 // len(self.centres))

    @property
    def summary(self) -> dict[str, Any]:
        lengths = [float(f"{0.5 / gain:.3g}") for gain in np.linalg.norm(self.metrics[0], axis=1)]
        return {"kernel": self.kernels[0], "length_scales_per_range": lengths}

    def _mean(self, features: Array) -> Array:
        parts = zip(self.kernels, self.metrics, self.weights, strict=True)
        return np.hstack(
            [_correlation(name, features @ m, self.centres @ m)[0] @ w for name, m, w in parts]
        )


class _Kernel(NamedTuple):
    cost: float
    name: str
    logs: Array
    """Log of each length scale, then the shears if there are any, then log of the nugget."""

    def between(self, a: Array, b: Array) -> Array:
        metric = _metric(self.logs, a.shape[1])
        return _correlation(self.name, a @ metric, b @ metric)[0]


@dataclass(frozen=True)
class GaussianSettings:
    kernel: str | None = None
    """None takes the most likely of `KERNELS`."""

    def __post_init__(self) -> None:
        check_choice("kernel", self.kernel, KERNELS)

    @one_thread()
    def fit(self, features: Array, targets: Array, job: Job) -> GaussianProcess:
        order = np.random.default_rng(job.seed).permutation(len(features))
        octaves = _octaves(targets.shape[1])
        cases, centres = _affordable(len(features), 0.4 * job.left_s / len(octaves))
        x, blocks = features[order[:cases]], [targets[order[:cases], part] for part in octaves]
        kernels: list[_Kernel] = []
        weights, missed = [], 0.0
        for k, y in enumerate(blocks):
            # A block that is small beside the error so far is not worth a full search.
            minor = bool(kernels) and np.mean(y**2) * y.shape[1] <= 0.1 * missed
            part = job.share(min((1.5 if cases <= _POLISH_CASES else 0.7) / (len(blocks) - k), 0.8))
            kernels.append(self._search(x, y, kernels[-1] if kernels else None, minor, part))
            weights.append(_weights(kernels[-1], x, y, centres))
            if job.left_s > 0 and k < len(blocks) - 1:
                missed += _leave_one_out(kernels[-1], x[:_POLISH_CASES], y[:_POLISH_CASES])
        metrics = np.array([_metric(kernel.logs, x.shape[1]) for kernel in kernels])
        return GaussianProcess(x[:centres], tuple(k.name for k in kernels), metrics, tuple(weights))

    def _search(self, x: Array, y: Array, last: _Kernel | None, minor: bool, job: Job) -> _Kernel:
        few = x[:_SEARCH_CASES], y[:_SEARCH_CASES]
        if last and (minor or job.left_s <= 0):
            return _optimise(last.name, last.logs, *few, 10, job)
        found: list[_Kernel] = []
        for name in (self.kernel,) if self.kernel else KERNELS:
            known = [_upright(kernel.logs, x.shape[1]) for kernel in (*found, last) if kernel]
            starts = sorted([*_starts(x), *known], key=lambda s: _cost(s, name, *few, False)[0])
            tries = 2 if len(x) <= _SEARCH_CASES or last is None else 1
            found += [_optimise(name, start, *few, 60, job) for start in starts[:tries]]
            if job.left_s <= 0:
                break
        if 1 < x.shape[1] <= _MAX_SHEARED_INPUTS and job.left_s > 0:
            found = [_sheared(kernel, last, *few, job) for kernel in _best_of_each(found)]
        if len(x) <= _SEARCH_CASES or job.left_s <= 0:
            return min(found, key=lambda kernel: kernel.cost)
        many = x[:_POLISH_CASES], y[:_POLISH_CASES]
        best = min(found, key=lambda kernel: _cost(kernel.logs, kernel.name, *many, False)[0])
        return _optimise(best.name, best.logs, *many, 20, job)


def _affordable(cases: int, allowance_s: float) -> tuple[int, int]:
    """How many of the cases, and how many centres, one kernel's solve can have in the time."""
    if cases > MAX_EXACT_CASES:
        fitted = min(cases, 10 * _CENTRES)
        if _solve_s(fitted, _CENTRES) <= allowance_s:
            return fitted, _CENTRES
    sizes = np.arange(min(cases, _SEARCH_CASES), min(cases, MAX_EXACT_CASES) + 1)
    exact = int(sizes[_solve_s(sizes, sizes) <= allowance_s].max(initial=sizes[0]))
    return exact, exact


def _solve_s(cases: Any, centres: Any) -> Any:
    """The kernel's values and one Cholesky factor; with fewer centres, the normal equations too."""
    flops = centres**3 / 3 + (cases > centres) * 2.0 * cases * centres**2
    return flops / _FLOPS + cases * centres / _KERNEL_VALUES_A_SECOND


def _best_of_each(kernels: list[_Kernel]) -> list[_Kernel]:
    return list({k.name: k for k in sorted(kernels, key=lambda k: -k.cost)}.values())


def _sheared(upright: _Kernel, last: _Kernel | None, x: Array, y: Array, job: Job) -> _Kernel:
    """The kernel with its axes sheared, if that gains more than the Bayesian information criterion
    asks for. Targets count as one there, since modes of one field are not independent."""
    shears = x.shape[1] * (x.shape[1] - 1) // 2
    starts = [np.insert(upright.logs, -1, np.zeros(shears))]
    starts += [last.logs] if last and len(last.logs) == len(starts[0]) else []
    start = min(starts, key=lambda logs: _cost(logs, upright.name, x, y, False)[0])
    sheared = _optimise(upright.name, start, x, y, 40, job)
    penalty = 0.5 * shears * np.log(len(x)) / len(x)
    return min(upright, sheared._replace(cost=sheared.cost + penalty), key=lambda k: k.cost)


def _metric(logs: Array, features: int) -> Array:
    shear = np.eye(features)
    if len(logs) > features + 1:
        shear[np.tril_indices(features, -1)] = logs[features:-1]
    return shear / np.exp(logs[:features])


def _upright(logs: Array, features: int) -> Array:
    """The same length scale along each input, without shear."""
    lengths = -np.log(np.linalg.norm(_metric(logs, features), axis=1))
    return np.append(lengths.clip(*_LOG_LENGTHS), logs[-1])


def _octaves(targets: int) -> list[slice]:
    if targets <= _OWN_KERNELS:
        return [slice(k, k + 1) for k in range(targets)]
    edges = [0, *(2**k for k in range((targets - 1).bit_length())), targets]
    return [slice(*pair) for pair in pairwise(edges)]


def _starts(x: Array) -> Iterator[Array]:
    for length, nugget in product((0.05, 0.15, 0.5, 1.5), (1e-6, 1e-2)):
        yield np.log([*[length * x.shape[1] ** 0.5] * x.shape[1], nugget])


def _correlation(name: str, a: Array, b: Array, slope: bool = False) -> tuple[Array, Any]:
    """k(r) between scaled points, and if asked −k′(r) / r."""
    from scipy.spatial.distance import cdist

    squared = cdist(a, b, "sqeuclidean")
    if name == "rbf":
        k = np.exp(-0.5 * np.minimum(squared, 200, out=squared))  # keeps clear of subnormals
        return k, k
    r = np.sqrt(np.minimum((5 if name == "matern52" else 3) * squared, 1e4))
    decay = np.exp(-r)
    if name == "matern32":
        return (1 + r) * decay, 3 * decay if slope else None
    return (1 + r * (1 + r / 3)) * decay, 5 / 3 * (1 + r) * decay if slope else None


def _cost(logs: Array, name: str, x: Array, y: Array, slope: bool = True) -> tuple[float, Any]:
    """Minus the log likelihood per value, each target at its best amplitude, and its gradient."""
    from scipy.linalg.lapack import dpotri, dpotrs

    features = x.shape[1]
    scaled = x @ _metric(logs, features)
    k, falloff = _correlation(name, scaled, scaled, slope)
    factor, nugget = cholesky(k, np.exp(logs[-1]))
    alpha = dpotrs(factor, y, lower=True)[0]
    energy = np.maximum(np.einsum("ij,ij->j", y, alpha), 1e-200)
    cost = 0.5 * np.log(energy).mean() + np.log(factor.diagonal()).mean()
    if not slope:
        return cost, None
    inverse = dpotri(factor, lower=True, overwrite_c=True)[0]
    inverse += np.tril(inverse, -1).T
    w = inverse.T / len(x) - (alpha / (energy * y.shape[1])) @ alpha.T
    by_nugget = 0.5 * nugget * w.trace()
    w *= falloff
    pull = w.sum(axis=1, keepdims=True) * scaled - w @ scaled
    by_shear = -(x.T @ pull / np.exp(logs[:features]))[np.tril_indices(features, -1)]
    by_length = np.einsum("ij,ij->j", scaled, pull)
    return cost, np.r_[by_length, by_shear[: len(logs) - features - 1], by_nugget]


def _optimise(name: str, start: Array, x: Array, y: Array, calls: int, job: Job) -> _Kernel:
    from scipy.optimize import minimize

    tried = [_Kernel(np.inf, name, start)]

    def objective(logs: Array) -> tuple[float, Any]:
        if len(tried) > 1 and (len(tried) > calls + x.shape[1] or job.left_s <= 0):
            raise TimeoutError
        cost, gradient = _cost(logs, name, x, y)
        tried.append(_Kernel(cost, name, logs.copy()))
        return cost, gradient

    bounds = [_LOG_LENGTHS] * x.shape[1] + [(-50, 50)] * (len(start) - x.shape[1] - 1)
    bounds.append(_LOG_NUGGETS)
    options = {"ftol": 1e-5, "gtol": 1e-4, "maxls": 6}
    with suppress(TimeoutError):
        minimize(objective, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options)
    return min(tried, key=lambda kernel: kernel.cost)


def _weights(kernel: _Kernel, x: Array, y: Array, centres: int) -> Array:
    from scipy.linalg import solve_triangular

    nugget, chosen = np.exp(kernel.logs[-1]), x[:centres]
    if centres == len(x):
        return solve_ridge(kernel.between(x, x), y, nugget)
    factor = cholesky(kernel.between(chosen, chosen), 1e-12)[0]

    def basis(rows: Array) -> Array:
        return solve_triangular(factor, kernel.between(rows, chosen).T, lower=True).T

    gram, moment = normal_equations(basis, x, y)
    whitened = solve_ridge(gram, moment, nugget * centres / gram.trace())
    return solve_triangular(factor, whitened, lower=True, trans="T")


def _leave_one_out(kernel: _Kernel, x: Array, y: Array) -> float:
    """Mean squared error, summed over the targets."""
    from scipy.linalg.lapack import dpotri, dpotrs

    factor = cholesky(kernel.between(x, x), np.exp(kernel.logs[-1]))[0]
    errors = dpotrs(factor, y, lower=True)[0] / dpotri(factor, lower=True)[0].diagonal()[:, None]
    return float(np.mean(errors**2) * y.shape[1])
