"""A twin for a stream, which cannot wait for the solver."""

import numpy as np

from ampturn.errors import InputError
from ampturn.results import Array
from ampturn.twin.core import Twin
from ampturn.twin.fault.regime import ThroughFault
from ampturn.twin.fault.region import load_on_steel


class CarriedOn:
    """The through-fault regime, carried on past its domain. Currents are (samples, coils)."""

    def __init__(self, twin: Twin) -> None:
        regime, layout = twin.regimes[0], twin.layout
        if not isinstance(regime, ThroughFault):
            raise InputError(f"A stream needs a quadratic twin; this of {twin.design.name} is not.")
        self._twin, self._regime = twin, regime
        self.design, self.model, self.saturates = twin.design, twin.model, twin.saturates
        self._steel = regime.steel_load.reshape(layout.coils, -1)
        self._surely_linear = 1 / np.sqrt(regime.steel_load.shape[1])

        # (coils, flat disks): hoop stress per ampere of each coil and of the disk's own.
        modes = regime.modes.load_per_ampere[: regime.space.dimensions, :, 0].mean(axis=1)
        per_ampere = regime.space.coordinates @ modes
        size = np.linalg.norm(regime.faults.space.currents_a @ per_ampere, axis=0)
        is_own = layout.disk_coil == np.arange(layout.coils)[:, None]
        self._leading = per_ampere[:, np.where(is_own, size, -1).argmax(axis=1)]

    def needs_solve(self, coil_currents_a: Array) -> Array:
        return np.zeros(len(coil_currents_a), bool)

    def mean_loads(self, coil_currents_a: Array) -> Array:
        return self._twin.regime_loads(self._regime, coil_currents_a)

    def loads_by_cut(self, coil_currents_a: Array) -> Array:
        return self.mean_loads(coil_currents_a)[:, None]

    def leading_hoop_pa(self, coil_currents_a: Array) -> Array:
        """(samples, coils): on each coil's most loaded disk, with the steel unsaturated."""
        return coil_currents_a * (coil_currents_a @ self._leading)

    def reach_beyond(self, coil_currents_a: Array) -> Array | None:
        """How far out each sample lies, with 1 at the domain's edge; None if all are inside."""
        if np.abs(coil_currents_a @ self._steel).max() <= self._surely_linear:
            return None
        on_steel = load_on_steel(coil_currents_a, self._regime.steel_load).max(axis=1)
        return np.minimum(on_steel, self._regime.faults.reach(coil_currents_a))
