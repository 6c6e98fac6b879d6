"""A design from the JSON data of a twin or a ledger."""

from typing import Any

from ampturn.design.model import STORED_VERSION, Design
from ampturn.design.readings import with_readings
from ampturn.design.rules import check_geometry, check_structure
from ampturn.design.typed import Problems, read
from ampturn.errors import InputError

_SOURCE = "The stored design is damaged"


def design_from_dict(data: Any) -> Design:
    """The design that `Design.to_dict` wrote, checked.

    Version 1 could not state ducts, parallel paths or foil, so its geometry is read for them.
    """
    design = design_as_stored(data)
    return with_readings(design, {}) if data["version"] == 1 else design


def design_as_stored(data: Any) -> Design:
    """The same with no such reading, as the tables of a twin need it."""
    version = data.get("version") if isinstance(data, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{_SOURCE}: it has no version.")
    if version > STORED_VERSION:
        raise InputError(
            f"The stored design has version {version}, but this ampturn reads up to "
            f"{STORED_VERSION}. Upgrade ampturn."
        )
    if version == 1:
        data = _from_version_1(data)
    problems = Problems()
    design = read(Design, {k: v for k, v in data.items() if k != "version"}, problems)
    problems.raise_any(_SOURCE)
    check_structure(design, problems)
    problems.raise_any(_SOURCE)
    check_geometry(design.core, design.windings, design.tank, problems, "m")
    problems.raise_any(_SOURCE)
    return design


def _from_version_1(data: dict[str, Any]) -> dict[str, Any]:
    """It had at most one tap changer, on one winding."""
    taps = data.get("taps")
    if not isinstance(taps, dict):
        return data | {"taps": taps or []}
    changer = {key: value for key, value in taps.items() if key != "winding"}
    return data | {"taps": [changer | {"windings": [taps.get("winding")]}]}
