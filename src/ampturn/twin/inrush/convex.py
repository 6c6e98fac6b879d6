"""A potential that is convex by construction: a quadratic form plus a sum of ridges.

    W(x) = ½·xᵀ·Q·x + Σ cₖ·Uₖ(wₖ·x)

Q is positive definite, each cₖ is positive, and each Uₖ is an even convex *shape* from a table.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ampturn.errors import ConvergenceError
from ampturn.results import Array

MAX_STEPS = 200


@dataclass(frozen=True, eq=False)
class Shapes:
    """Even convex functions U, given by U″ ≥ 0 at equal steps from 0. Past the table U″ holds."""

    step: float
    curvature: Array
    """(shapes, nodes)"""

    @cached_property
    def _pieces(self) -> Array:
        """U and its three derivatives at the start of each piece, (4, shapes·nodes)."""
        second, step = self.curvature, self.step
        third = np.diff(second, append=second[:, -1:]) / step
        gained = step * (second + third * step / 2)
        first = np.cumsum(gained, axis=1) - gained
        gained = step * (first + step * (second / 2 + third * step / 6))
        return np.reshape([np.cumsum(gained, axis=1) - gained, first, second, third], (4, -1))

    def derivatives(self, shape: Array, u: Array) -> tuple[Array, Array, Array]:
        """U′, U″ and U‴ at (samples, ridges), for ridges of the given `shape` numbers."""
        index, rest = self._locate(shape, u)
        first, second, third = self._pieces[1:].take(index, axis=1)
        rise = rest * third
        slope = first + rest * (second + rise / 2)
        return np.copysign(slope, u), second + rise, third * np.sign(u)

    def value(self, shape: Array, u: Array) -> Array:
        index, rest = self._locate(shape, u)
        value, first, second, third = self._pieces.take(index, axis=1)
        return value + rest * (first + rest * (second / 2 + rest * third / 6))

    def _locate(self, shape: Array, u: Array) -> tuple[Array, Array]:
        size, nodes = np.abs(u), self.curvature.shape[1]
        piece = np.fmin(size * (1 / self.step), nodes - 1).astype(np.intp)
        return piece + shape * nodes, size - piece * self.step


@dataclass(frozen=True, eq=False)
class Potential:
    """W(x), for rows of (samples, inputs)."""

    quadratic: Array
    directions: Array
    """(ridges, inputs)"""
    strengths: Array
    shape: Array
    """The number of each ridge's shape."""
    shapes: Shapes

    def only(self, ridges: Array) -> Potential:
        """With just these ridges."""
        kept = self.directions[ridges], self.strengths[ridges], self.shape[ridges]
        return Potential(self.quadratic, *kept, self.shapes)

    def ridges(self, x: Array) -> tuple[Array, Array]:
        """Each ridge's c·U′ and c·U″, (samples, ridges)."""
        first, second, _ = self.shapes.derivatives(self.shape, x @ self.directions.T)
        return first * self.strengths, second * self.strengths

    def value(self, x: Array) -> Array:
        ridges = self.shapes.value(self.shape, x @ self.directions.T) @ self.strengths
        return ridges + np.sum(x * (x @ self.quadratic), axis=1) / 2

    def derivatives(self, x: Array) -> tuple[Array, Array]:
        """The gradient, (samples, inputs), and the Hessian, (samples, inputs, inputs)."""
        first, second = self.ridges(x)
        hessian = (second @ self._outer).reshape(len(x), *self.quadratic.shape) + self.quadratic
        return x @ self.quadratic + first @ self.directions, hessian

    def invert(self, gradient: Array, start: Array | None = None) -> Array:
        """The x at which W has each given gradient."""
        none = np.zeros((len(self.quadratic), 0))
        return self.minimise(gradient, none, np.zeros((0, 0)), gradient[:, :0], start)[0]

    def settle(self, first: Array, start: Array | None = None) -> Array:
        """All inputs, given the first few: the rest take the values at which W is least."""
        size, ties = first.shape[1], np.eye(len(self.quadratic))[:, : first.shape[1]]
        return self.minimise(0 * ties[:, 0], ties, np.zeros((size, size)), first, start)[0]

    def minimise(
        self,
        load: Array,
        ties: Array,
        give: Array,
        target: Array,
        start: Array | None = None,
        last_stride: float = 3e-3,
    ) -> tuple[Array, Array]:
        """Solve ∇W(x) = load + ties·y with tiesᵀ·x + give·y = target, for x and y.

        `ties` is (inputs, constraints) and `give` is positive semidefinite. The solution minimises
        W − load·x + ½·yᵀ·give·y, so Newton's method with backtracking finds it. A step that
        moves no ridge by `last_stride` of the shapes' step is the last.
        """
        size = len(self.quadratic)
        x = np.zeros((len(target), size)) if start is None else start.copy()
        y, load = np.zeros(target.shape), np.broadcast_to(load, x.shape)
        frame = np.zeros((size + len(give),) * 2)
        frame[:size, size:], frame[size:, :size], frame[size:, size:] = -ties, ties.T, give
        busy = np.arange(len(x))
        for step in range(MAX_STEPS):
            at, pull = x[busy], load[busy]
            gradient, hessian = self.derivatives(at)
            matrix = np.repeat(frame[None], len(at), axis=0)
            matrix[:, :size, :size] = hessian
            wanted = np.concatenate([pull - gradient, target[busy] - at @ ties], axis=1)
            answer = np.linalg.solve(matrix, wanted[..., None])[..., 0]
            dx, dy = answer[:, :size], answer[:, size:] - y[busy]
            stride = np.abs(dx @ self.directions.T).max(axis=1, initial=0) / self.shapes.step
            # The first step goes whole, so that every later one keeps the constraints.
            # The next short ones seldom overshoot, and are not worth checking.
            unchecked = 0 if step > 5 else np.inf if step == 0 and len(give) else 10
            far = np.flatnonzero(stride > unchecked)
            if len(far):
                length = self._backtrack(at[far], y[busy[far]], dx[far], dy[far], pull[far], give)
                dx[far] *= length
                dy[far] *= length
            x[busy] += dx
            y[busy] += dy
            busy = busy[~(stride < last_stride)]
            if not len(busy):
                return x, y
        raise ConvergenceError(f"The convex potential was not inverted in {MAX_STEPS} steps.")

    @cached_property
    def _outer(self) -> Array:
        w = self.directions
        return (w[:, :, None] * w[:, None, :]).reshape(len(w), self.quadratic.size)

    def _backtrack(
        self, x: Array, y: Array, dx: Array, dy: Array, load: Array, give: Array
    ) -> Array:
        """For each row, the longest of the lengths 1, ¼, … that lowers the objective."""

        def objective(rows: Array, length: Array) -> Array:
            at, tied = x[rows] + length * dx[rows], y[rows] + length * dy[rows]
            work = np.sum(at * load[rows], axis=1)
            return self.value(at) - work + np.sum(tied * (tied @ give), axis=1) / 2

        rows, length = np.arange(len(x)), np.ones((len(x), 1))
        before = objective(rows, 0 * length)
        before += 1e-13 * np.abs(before)
        for _ in range(20):
            rows = rows[objective(rows, length[rows]) > before[rows]]
            if not len(rows):
                break
            length[rows] /= 4
        return length


def following(hessian: Array, size: int) -> Array:
    """(samples, inputs, size): how every input follows the first `size`, as hidden ones settle."""
    hidden = -np.linalg.solve(hessian[:, size:, size:], hessian[:, size:, :size])
    return np.concatenate([np.broadcast_to(np.eye(size), (len(hessian), size, size)), hidden], 1)
