"""Cholesky factorisation of a sum of element matrices, by nested dissection in dense blocks.

Some unknowns can be *kept*: they are never eliminated, and their Schur complement is returned.
A block in C order with its lower triangle filled is, to LAPACK, an upper triangle.
"""

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy.linalg.blas import dsyrk, dtrsm
from scipy.linalg.lapack import dpotrf

from ampturn.errors import ConvergenceError
from ampturn.results import Array

_LEAF_ELEMENTS = 12

Runs = list[tuple[int, int, int]]
Factors = list[tuple[Array, Array]]


@dataclass(eq=False)
class _Front:
    """A group of elements. It eliminates `inner`, and hands `outer` on to its parent."""

    elements: Array
    children: tuple[_Front, ...]
    inner: slice = field(init=False)
    outer: Array = field(init=False)
    rows: Array = field(init=False)
    """Where `outer` lies among the parent's unknowns."""
    runs: Runs = field(init=False)
    """Stretches of `rows` without a gap: start, stop and first row."""
    scatter: Array | None = None
    """For a leaf, where each entry of its element matrices goes."""


class Dissection:
    """An order of elimination for (elements, local) `dofs`, in which −1 marks a fixed unknown.

    Groups are split along whichever column of (elements, any) `places` cuts the fewest of the
    (elements, corners) `vertices`. `order` lists the unknowns, with the kept ones last; every
    vector and matrix below is in that order.
    """

    def __init__(self, dofs: Array, vertices: Array, places: Array, kept: Array) -> None:
        self._fronts: list[_Front] = []
        self._split(np.arange(len(dofs)), vertices, places)
        self.order = self._number(dofs, kept)
        self.eliminated = len(self.order) - len(kept)
        rank = np.full(max(dofs.max(), self.order.max()) + 2, -1)
        rank[self.order] = np.arange(len(self.order))
        self.dofs = rank[dofs]
        """The elements' unknowns as places in `order`."""
        for front in self._fronts:
            self._connect(front)

    def factorise(self, matrices: Array) -> tuple[Factors, Array]:
        """The factors, and the lower triangle of the Schur complement on the kept unknowns."""
        factors: Factors = []
        updates: list[Array] = []
        panel: Array
        rest: Array
        for front in self._fronts:
            k, m = front.inner.stop - front.inner.start, len(front.outer)
            if front.scatter is not None:
                entries = matrices[front.elements].ravel()
                store = np.bincount(front.scatter, entries, (k + m) * k + m * m + 1)
                panel, rest = store[: (k + m) * k].copy(), store[(k + m) * k : -1]
                panel, rest = panel.reshape(k + m, k), rest.reshape(m, m)
            else:
                panel, rest = np.zeros((k + m, k)), np.zeros((m, m))
            for child in reversed(front.children):
                _extend_add(panel, rest, child, updates.pop())
            pivot, below = panel[:k].T, panel[k:].T
            if k:
                cholesky(pivot.T)
            if k and m:
                dtrsm(1.0, pivot, below, trans_a=1, overwrite_b=1)
                dsyrk(-1.0, below, beta=1.0, c=rest.T, trans=1, overwrite_c=1)
            factors.append((pivot, below))
            updates.append(rest)
        return factors, updates.pop()

    def forward(self, factors: Factors, loads: Array) -> None:
        """Substitute (unknowns, columns) in place. The kept rows become the condensed loads."""
        for front, (pivot, below) in zip(self._fronts, factors, strict=True):
            if len(pivot):
                own = loads[front.inner]
                dtrsm(1.0, pivot, own.T, side=1, overwrite_b=1)
                loads[front.outer] -= below.T @ own

    def backward(self, factors: Factors, values: Array) -> None:
        """Complete a `forward` pass in place, once its kept rows hold their solution."""
        for front, (pivot, below) in zip(reversed(self._fronts), reversed(factors), strict=True):
            if len(pivot):
                own = values[front.inner]
                own -= below @ values[front.outer]
                dtrsm(1.0, pivot, own.T, side=1, trans_a=1, overwrite_b=1)

    def _split(self, elements: Array, vertices: Array, places: Array) -> _Front:
        children: tuple[_Front, ...] = ()
        if len(elements) > _LEAF_ELEMENTS:
            halves = _bisect(vertices[elements], places[elements])
            children = tuple(self._split(elements[half], vertices, places) for half in halves)
        self._fronts.append(_Front(elements, children))
        return self._fronts[-1]

    def _number(self, dofs: Array, kept: Array) -> Array:
        """Give each unknown to the smallest group that holds all its elements."""
        size = dofs.max() + 2
        first, last = np.full(size, len(self._fronts)), np.full(size, -1)
        for k, front in enumerate(self._fronts):
            if not front.children:
                own = dofs[front.elements].ravel()
                first[own], last[own] = np.minimum(first[own], k), k
        waiting = last >= 0
        waiting[kept], waiting[-1] = False, False
        parts, count = [], 0
        starts: dict[_Front, int] = {}
        for k, front in enumerate(self._fronts):
            starts[front] = starts[front.children[0]] if front.children else k
            own = np.unique(dofs[front.elements])
            own = own[waiting[own] & (first[own] >= starts[front]) & (last[own] <= k)]
            waiting[own] = False
            parts.append(own[np.lexsort((last[own], first[own]))])
            front.inner = slice(count, count := count + len(own))
        return np.concatenate([*parts, kept[np.lexsort((last[kept], first[kept]))]])

    def _connect(self, front: _Front) -> None:
        dofs = self.dofs[front.elements]
        unknowns = np.unique(dofs[dofs >= front.inner.start])
        k = front.inner.stop - front.inner.start
        front.outer, m = unknowns[k:], len(unknowns) - k
        for child in front.children:
            child.rows = np.searchsorted(unknowns, child.outer)
            ends = np.flatnonzero((np.diff(child.rows) > 1) | (child.rows[1:] == k)) + 1
            edges = [0, *ends.tolist(), len(child.rows)] if len(child.rows) else []
            child.runs = [(a, b, int(child.rows[a])) for a, b in pairwise(edges)]
        if not front.children:
            local = np.where(dofs < 0, -1, np.searchsorted(unknowns, dofs))
            row, column = local[:, :, None], local[:, None, :]
            at = np.where(column < k, row * k + column, (k + m) * k + (row - k) * m + column - k)
            used = (column >= 0) & (row >= column)
            front.scatter = np.where(used, at, (k + m) * k + m * m).ravel()


def cholesky(matrix: Array) -> None:
    """Factorise a lower triangle in C order, in place."""
    if dpotrf(matrix.T, overwrite_a=1, clean=0)[1]:
        raise ConvergenceError("The 3D field equations are singular. Check the design's sizes.")


def _extend_add(panel: Array, rest: Array, child: _Front, update: Array) -> None:
    """Add a child's Schur complement to its parent's blocks, a stretch of columns at a time."""
    k = panel.shape[1]
    in_rest = child.rows - k
    for start, stop, row in child.runs:
        block = update[start:, start:stop]
        if row < k:
            panel[child.rows[start:], row : row + stop - start] += block
        else:
            rest[in_rest[start:], row - k : row - k + stop - start] += block


def _bisect(vertices: Array, places: Array) -> tuple[Array, Array]:
    """Two halves of the elements, which share few vertices and are not far from equal."""
    count = len(vertices)
    _, local = np.unique(vertices, return_inverse=True)
    left = np.arange(1, count)
    balance = np.where(np.minimum(left, count - left) < count / 4, 1e-9, left * (count - left))
    options = []
    for column in places.T:
        order = np.argsort(column, kind="stable")
        rank, at = np.repeat(np.arange(count), vertices.shape[1]), local[order].ravel()
        first, last = np.empty((2, local.max() + 1), int)
        first[at[::-1]], last[at] = rank[::-1], rank
        shared = np.cumsum(np.bincount(first, minlength=count) - np.bincount(last, minlength=count))
        cost = (shared[:-1] + 1) / balance
        cut = int(cost.argmin()) + 1
        options.append((cost[cut - 1], order[:cut], order[cut:]))
    return min(options, key=lambda option: option[0])[1:]
