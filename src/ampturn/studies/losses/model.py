"""From the currents of a load to the loss in every disk, in the axisymmetric field at 75 °C."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from ampturn.design.model import Design
from ampturn.design.sharing import steady_sharing
from ampturn.design.winding import Winding
from ampturn.fem.axisymmetric import wall_radii_m
from ampturn.fem.models import AXISYMMETRIC
from ampturn.results import Array
from ampturn.twin.fault.response import Geometry, Response

_FOIL_ZONES = 6
"""Across a foil's build. Each has its own current along the height; with one, the loss that the
crowding adds is a third of the truth, and with six it is within 2 %."""
_ACROSS, _ACROSS_WEIGHTS = np.polynomial.legendre.leggauss(3)
_ALONG = np.polynomial.legendre.leggauss(2)[0]
_WALL_POINTS = 400


@dataclass(frozen=True, eq=False)
class DiskLosses:
    """Watts in each disk of a winding, over all limbs."""

    dc_w: Array
    axial_w: Array
    """Eddy loss by the axial field."""
    radial_w: Array
    """By the radial field. In a foil, it is what the crowding of the current adds."""
    idle_w: Array
    """Eddy loss by both in the turns that are out of circuit, which those two leave out."""

    @property
    def eddy_w(self) -> Array:
        return self.axial_w + self.radial_w

    @property
    def total_w(self) -> Array:
        return self.dc_w + self.eddy_w + self.idle_w

    def __add__(self, other: DiskLosses) -> DiskLosses:
        return DiskLosses(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )


def eddy_loss_w_m3(*, field_t: Array, across_m: Array, omega: float, resistivity: float) -> Array:
    """In a flat strand, for an RMS field along its face, with `across_m` at right angles to it.

    It is ω²·B²·t²/12ρ (Kulkarni and Khaparde, Transformer Engineering, 4.102, with B at its peak).
    It leaves out the field of the eddy currents, so it errs high on thick strands and harmonics.

    >>> float(eddy_loss_w_m3(field_t=0.1, across_m=0.003, omega=100, resistivity=2e-8).round())
    3750.0
    """
    return np.square(omega * field_t * across_m) / (12 * resistivity)


class LossModel:
    """One factorisation serves every tap of `tapped`, and any load."""

    def __init__(self, tapped: Sequence[Design]) -> None:
        self._fine = {design.tap: _with_foil_zones(design) for design in tapped}
        self._geometry = Geometry(list(self._fine.values()), AXISYMMETRIC.name)
        self._per_ampere = cache(self._field_in)

    def at(self, design: Design, ampere_turns: dict[str, float]) -> Loading:
        """With these RMS ampere-turns a phase in some terminals, at the design's tap."""
        fine = self._fine[design.tap]
        even_a = sum(share * fine.coil_phasors(name) for name, share in ampere_turns.items())
        return Loading(self, design, Response(self._geometry, fine), np.asarray(even_a))

    def field_t(self, response: Response, currents_a: Array, radius_m: Array, z_m: Array) -> Array:
        """(2, ...): the RMS radial and axial field of one limb's phasors, at any points."""
        return np.abs(
            np.tensordot(self._sampled(radius_m, z_m)[:, response.first_limb], currents_a, (1, 0))
        )

    def disk_field_t(self, response: Response, currents_a: Array, winding: Winding) -> Array:
        """(2, disks): the root of the mean square of that field over each disk's metal."""
        per_ampere = self._per_ampere(replace(winding, **_UNTAPPED))[:, response.first_limb]
        squares = np.abs(np.tensordot(per_ampere, currents_a, (1, 0))) ** 2
        weights = _ACROSS_WEIGHTS / 2 * _radii_m(winding) / winding.mean_radius_m
        return np.sqrt(squares.mean(axis=-1) @ weights)

    def _field_in(self, winding: Winding) -> Array:
        """(2, all paths, disks, across, along). A disk of one row of strands has one height."""
        heights_m = np.subtract(winding.disk_top_m, winding.disk_bottom_m)
        is_solid = np.isclose(winding.disk_bottom_m[0], winding.disk_top_m[1:2]).all()
        is_one_row = (heights_m < 2 * (winding.conductor.strand_height_m or 0)) & (not is_solid)
        z_m = winding.disk_centre_m[:, None] + np.outer(heights_m / 2 * ~is_one_row, _ALONG)
        return self._sampled(*np.broadcast_arrays(_radii_m(winding)[:, None], z_m[:, None]))

    def _sampled(self, radius_m: Array, z_m: Array) -> Array:
        """(2, all paths, ...) per ampere on the first limb."""
        solver = self._geometry.solver
        x_m = np.full(radius_m.size, solver.design.core.limb_centres_m[0])
        # Straight out from the limb's axis along y, no point is nearer to another limb.
        points_m = np.column_stack([x_m, radius_m.ravel(), z_m.ravel()])
        field_t = solver.discretisation.basis.sampler(points_m)(self._coefficients)
        return np.moveaxis(field_t[..., 1:], -1, 0).reshape(2, -1, *radius_m.shape)

    @cached_property
    def _coefficients(self) -> Array:
        solver = self._geometry.solver
        states = self._geometry.tangent.states[:: solver.design.phases]
        return solver.discretisation.field_coefficients(states)

    @property
    def walls_m(self) -> tuple[float, float]:
        """The radius of the limb, and that of the outer wall."""
        return wall_radii_m(self._geometry.solver.design)


_UNTAPPED: dict = {"disk_turns": (), "resistance_ohm": 0.0}


@dataclass(frozen=True, eq=False)
class Loading:
    """One load. `even_a` holds its phasors in the paths of `response`, before they share them."""

    model: LossModel
    design: Design
    response: Response
    even_a: Array

    def currents_a(self, order: int = 1) -> Array:
        fine = self.response.design
        ohm = np.diag(fine.path_ohm) + 1j * order * self._omega * self.response.phase_inductance_h
        return steady_sharing(fine.loops, ohm) @ self.even_a

    @property
    def reactance_pu(self) -> float:
        """The leakage field's reactive power, over the rating."""
        currents_a = self.currents_a()
        stored = currents_a.conj() @ self.response.phase_inductance_h @ currents_a
        return float(self._omega * stored.real * self.design.phases / self.design.rating_va)

    def losses(self, order: int = 1) -> dict[str, DiskLosses]:
        """By winding, with the same currents at `order` times the rated frequency."""
        fine, currents_a = self.response.design, self.currents_a(order)
        of_disks = fine.layout.by_disk(fine.layout.disk_coil // fine.phases)
        found: dict[str, DiskLosses] = {}
        for winding in fine.windings:
            paths = of_disks[winding.name][0]
            own = self._in_winding(winding, currents_a, paths, order)
            name = winding.name if winding.name in self.design.layout.names else winding.part_of
            found[name] = found[name] + own if name in found else own
        return found

    def wall_field_t(self) -> tuple[float, float]:
        """The highest peak of the field into the limb's surface, and into the outer wall."""
        limb_m, wall_m = self.model.walls_m
        z_m = np.linspace(-0.5, 0.5, _WALL_POINTS) * self.design.core.window_height_m
        points = np.broadcast_arrays(np.array([[limb_m * (1 + 1e-6)], [wall_m * (1 - 1e-6)]]), z_m)
        radial_t = self.model.field_t(self.response, self.currents_a(), *points)[0]
        return tuple((math.sqrt(2) * radial_t.max(axis=1)).tolist())

    @property
    def _omega(self) -> float:
        return 2 * math.pi * self.design.frequency_hz

    def _in_winding(
        self, winding: Winding, currents_a: Array, paths: Array, order: int
    ) -> DiskLosses:
        design, resistivity = self.design, winding.conductor.metal.resistivity_75c_ohm_m
        disk_ohm = design.phases * winding.disk_ohm
        ohmic_w = disk_ohm * np.abs(currents_a[paths]) ** 2
        volume_m3 = winding.metal_volume_m3 * design.phases * design.limbs_per_phase
        # A round wire loses 3/4 as much as a flat strand whose sides are its diameter.
        volume_m3 *= 0.75 if winding.conductor.type == "round" else 1

        def eddy_w(field_t: Array, across_m: Array) -> Array:
            per_m3 = eddy_loss_w_m3(
                field_t=field_t,
                across_m=across_m,
                omega=order * self._omega,
                resistivity=resistivity,
            )
            return np.nan_to_num(per_m3 * volume_m3)

        radial_t, axial_t = self.model.disk_field_t(self.response, currents_a, winding)
        axial_w = eddy_w(axial_t, winding.strand_width_m)
        dc_w, radial_w = ohmic_w, eddy_w(radial_t, winding.strand_height_m)
        if winding.is_foil:
            dc_w = disk_ohm * abs(np.average(currents_a[paths], weights=winding.all_turns)) ** 2
            return DiskLosses(dc_w, axial_w, ohmic_w - dc_w, 0 * dc_w)
        live = winding.disk_turns / np.maximum(winding.all_turns, 1e-30)
        return DiskLosses(dc_w, axial_w * live, radial_w * live, (axial_w + radial_w) * (1 - live))


def _radii_m(winding: Winding) -> Array:
    return winding.mean_radius_m + winding.build_m / 2 * _ACROSS


def _with_foil_zones(design: Design) -> Design:
    """The same design, with each foil as thin layers in series."""

    def zones(w: Winding) -> list[Winding]:
        count = min(_FOIL_ZONES, round(w.all_turns.sum())) if w.is_foil else 1
        build_m = w.build_m / max(count, 1)
        return (
            [w.layer(k, k * build_m, build_m, 1 / count) for k in range(count)]
            if count > 1
            else [w]
        )

    layers = {w.name: zones(w) for w in design.windings}

    def renamed(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(layer.name for name in names for layer in layers[name])

    return replace(
        design,
        windings=tuple(layer for own in layers.values() for layer in own),
        terminals=tuple(
            replace(
                t,
                windings=renamed(t.windings),
                bucking=renamed(t.bucking),
                shifting=renamed(t.shifting),
            )
            for t in design.terminals
        ),
        taps=tuple(replace(taps, windings=renamed(taps.windings)) for taps in design.taps),
        parallel=tuple(tuple(map(renamed, group)) for group in design.parallel),
    )
