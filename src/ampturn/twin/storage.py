"""The twin file: the design, the field basis, and each regime with its modes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ampturn import __version__
from ampturn.design.load import DesignFile
from ampturn.design.stored import design_as_stored, design_from_dict
from ampturn.fem.problem import FieldBasis
from ampturn.fem.solver import Solver
from ampturn.files.archive import load_archive, refusing_damage, save_archive
from ampturn.files.codec import decode, encode
from ampturn.results import Array
from ampturn.twin.regime import Regime

KIND, VERSION = "twin", 2

_HOMES = {
    "Modes": "twin.regime",
    "ThroughFault": "twin.fault.regime",
    "LearnedRegime": "twin.fault.learned",
    **dict.fromkeys(("Region", "Space"), "twin.fault.region"),
    **dict.fromkeys(("Correction", "Steel"), "twin.fault.correction"),
    **dict.fromkeys(("Sweep", "Knots"), "twin.inrush.sweep"),
    **dict.fromkeys(("Potential", "Shapes"), "twin.inrush.convex"),
    "Saturation": "twin.inrush.saturation",
    "Legs": "twin.inrush.legs",
    "Reach": "twin.inrush.domain",
    **dict.fromkeys(("SectionBasis", "Sheet"), "fem.section.basis"),
    "SolidBasis": "fem.solid.basis",
    "Prisms": "fem.solid.prisms",
}


@dataclass(frozen=True, eq=False)
class Contents:
    """All that makes a twin."""

    solver: Solver
    regimes: tuple[Regime, ...]
    basis: Callable[[], FieldBasis]
    """Only a probe needs it, and it needs SciPy."""
    winding_inductance_h: Array
    energised: str | None = None
    is_outdated: bool = False
    """Whether it was fitted to a steel table that stopped short of saturation, or to windings whose
    parallel paths its design could not state."""


def write_twin(contents: Contents, path: str | Path) -> None:
    solver, arrays = contents.solver, dict[str, Array]()
    design = solver.design
    meta = {
        "written_by": __version__,
        "design": design.to_dict(),
        "design_keys": design.source and design.source.keys,
        "model": solver.model,
        "refinement": solver.refinement,
        "energised": contents.energised,
        "is_outdated": contents.is_outdated,
        "basis": encode(contents.basis(), arrays),
        "regimes": encode(contents.regimes, arrays, shared=design),
    }
    arrays["winding_inductance_h"] = contents.winding_inductance_h
    save_archive(path, KIND, VERSION, meta, arrays)


def read_twin(path: str | Path) -> Contents:
    version, meta, arrays = load_archive(path, KIND, VERSION)

    def basis() -> FieldBasis:
        with refusing_damage(path):
            return decode(meta["basis"], arrays, _HOMES)

    with refusing_damage(path):
        design, as_read = design_as_stored(meta["design"]), design_from_dict(meta["design"])
        has_lost_paths = len(as_read.paths) > len(design.paths)
        design = design if has_lost_paths else as_read
        solver = Solver(design, meta["model"], refinement=meta["refinement"])
        if version == 1:
            from ampturn.twin.format_1 import migrated

            meta = migrated(meta, arrays, solver)
        if keys := meta.get("design_keys"):
            design.read_from(DesignFile(keys, str(path), Path(path).parent, design.core.steel))
        regimes = decode(meta["regimes"], arrays, _HOMES | _learned_homes(meta), shared=design)
        for regime in regimes:
            _check_fit(regime, solver)
        inductance_h, is_outdated = arrays["winding_inductance_h"], meta["is_outdated"]
        is_outdated |= has_lost_paths
        return Contents(solver, regimes, basis, inductance_h, meta["energised"], is_outdated)


def _learned_homes(meta: dict) -> dict[str, str]:
    if meta["regimes"][0]["class"] != "LearnedRegime":
        return {}
    from ampturn.surrogate.model import HOMES

    return HOMES


def _check_fit(regime: Regime, solver: Solver) -> None:
    """Raises what `refusing_damage` catches, if the parts do not fit together."""
    loads, layout = regime.modes.load_per_ampere, solver.layout
    if loads.shape[2:] != (2, len(layout.disk_coil)) or not np.isfinite(loads).all():
        raise ValueError("its loads do not fit its design")
    regime.blend(np.zeros((1, layout.coils)), regime.modes.flux_linkage_wb)
