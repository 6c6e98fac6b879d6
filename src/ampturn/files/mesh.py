"""Fields on a mesh, as files for ParaView."""

from pathlib import Path
from typing import Any

from ampturn.files.atomic import atomic_write
from ampturn.files.kinds import FIELD


def write_vtu(path: Path, mesh: Any) -> None:
    """Write a meshio mesh. A closing comment tells it from a user's own export."""
    with atomic_write(path, FIELD) as draft:
        mesh.write(draft, "vtu")
        with draft.open("ab") as file:
            file.write(b"\n" + FIELD.end + b"\n")
