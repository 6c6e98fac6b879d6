"""The 3D field over time, as files for ParaView."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from ampturn.errors import InputError
from ampturn.fem.problem import FieldBasis
from ampturn.fem.solid.basis import SolidBasis
from ampturn.files.atomic import atomic_write
from ampturn.files.kinds import FIELD_SERIES
from ampturn.files.mesh import write_vtu
from ampturn.progress import track
from ampturn.results import Array


def write_time_series(
    path: str | PathLike[str], basis: FieldBasis, times_s: Array, coefficients: Iterable[Array]
) -> Path:
    """Write a `.pvd` index at `path`, and one `.vtu` for each time in a folder beside it.

    Each holds the whole unit and the air near it, with `B_T` at the vertices and a `region` for
    each cell: 0 for air, 1 for steel, and 2 onwards for the windings in the design's order.
    """
    import meshio

    index = Path(path)
    if index.suffix.lower() != ".pvd":
        raise InputError(f"{index}: ParaView's index of a time series must end in .pvd.")
    if not isinstance(basis, SolidBasis):
        raise InputError("Only the 3d model has a field to write for ParaView.")
    view = basis.volume_view()
    root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    collection = ElementTree.SubElement(root, "Collection")
    frames = zip(track(times_s, "Writing the field"), coefficients, strict=True)
    for k, (time_s, row) in enumerate(frames):
        name = f"{index.stem}_vtu/{k:05d}.vtu"
        mesh = meshio.Mesh(
            view.points.astype(np.float32),
            [("hexahedron", view.hexahedra.astype(np.int32))],
            point_data={"B_T": view.field(row).astype(np.float32)},
            cell_data={"region": [view.region.astype(np.int32)]},
        )
        write_vtu(index.parent / name, mesh)
        ElementTree.SubElement(collection, "DataSet", timestep=repr(float(time_s)), file=name)
    with atomic_write(index, FIELD_SERIES) as temporary:
        ElementTree.ElementTree(root).write(temporary, encoding="utf-8", xml_declaration=True)
    return index
