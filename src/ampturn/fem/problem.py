"""What a field model supplies, so that one Newton solver and one twin serve them all.

A *state* is the model's unknowns followed by its coil currents. Flux linkage, B, and the force per
ampere on each disk are all linear in the state, so they apply to tangents and modes as well.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from ampturn.design.curve import Curve
from ampturn.results import Array

Solve = Callable[[Array], Array]
"""Applies the inverse of a factorised matrix to (unknowns,) or (unknowns, columns)."""


class Equations(Protocol):
    """The minimum of a convex stored energy W(a) − a·sources·currents."""

    sources: Array
    """(unknowns, coils): the load of one ampere in each coil."""
    direct_inductance_h: Array
    """(coils, coils): linkage beside that of the unknowns, λ = sourcesᵀ·a + this·currents."""

    def gradient(self, unknowns: Array) -> Array:
        """dW/da, the weak form of curl H."""

    def factorise(self, unknowns: Array | None) -> Solve:
        """Factorise d²W/da² at `unknowns`; for None, with the steel at its most permeable."""


@dataclass(frozen=True, eq=False)
class SteelPoints:
    """The quadrature points of some steel that follows one curve."""

    curve: Curve
    volume_m3: Array
    field_t: Callable[[Array], Array]
    """From (unknowns,) to B as (components, points)."""


class Part(Equations, Protocol):
    """The equations of one limb where the limbs are independent, and else of the whole unit."""

    def steel_points(self) -> list[SteelPoints]:
        """Everything in the equations that is not linear."""


class FieldBasis(Protocol):
    """Turns field coefficients into B. It is plain arrays, so a stored twin needs no mesher."""

    def sampler(self, points_m: Array) -> Callable[[Array], Array]:
        """A function from (rows, coefficients) to B at (points, 3), as (rows, points, 3).

        A point that the model does not cover is an `InputError`.
        """

    def in_steel(self, points_m: Array) -> Array:
        """Whether each of (points, 3) lies in the core."""

    def survey_points(self, count: int) -> Array:
        """About `count` fixed points through steel, windings and air, for measuring errors."""


class Discretisation(Equations, Protocol):
    """A transformer's equations, and the outputs of a state."""

    @property
    def basis(self) -> FieldBasis: ...

    @property
    def part(self) -> Part:
        """The unknowns are those of this part, once for each of its copies."""

    def field_coefficients(self, states: Array) -> Array:
        """(states, coefficients) in `basis`."""

    def force_per_ampere(self, states: Array) -> Array:
        """(states, cuts, 2, disks): outward and upward newtons per ampere of a disk's coil.

        The disks run coil by coil.
        Each cut's value is for the whole circumference, so a disk's load is the mean of its cuts.
        """
