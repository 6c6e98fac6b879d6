"""A withstand check: a demand on a winding beside its limit. `rules` makes them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from ampturn.results import Array

Status = Literal["pass", "fail", "not checked"]
Verdict = Literal["pass", "fail", "incomplete"]

TITLES = {
    "hoop_tension": "Hoop tension",
    "hoop_compression": "Hoop compression",
    "buckling": "Buckling",
    "radial_bending": "Radial bending",
    "axial_bending": "Axial bending",
    "bending_and_hoop": "Axial bending plus hoop",
    "side_bending": "Bending of straight sides",
    "sheet_compression": "Axial stress in the foil",
    "tilting": "Tilting",
    "spacer_pressure": "Spacer pressure",
    "paper_pressure": "Pressure between turns",
    "end_ring_pressure": "End ring pressure",
    "end_thrust": "End thrust",
    "common_clamp": "Common clamp",
    "contact": "Contact",
    "temperature": "Temperature",
}

_OF_THE_WINDING = ("contact", "temperature", "common_clamp")
_OF_THE_ENDS = ("end_ring_pressure", "end_thrust")


@dataclass(frozen=True, eq=False)
class Check:
    """One check of one winding. Values and limits are in `unit`, and NaN where data are missing."""

    name: str
    winding: str
    unit: str
    values: Array
    """For each disk; or for the two ends; or one for the whole winding."""
    limits: Array
    cases: Array
    """What lay behind each value; None where nothing loads the winding in that way."""
    disks: int
    """How many the winding has."""
    rules: tuple[str, ...]
    """The names of the limits and assumed values that it uses."""
    missing: tuple[str, ...]
    """The winding's keys that it needs and lacks."""
    origin: float = 0.0
    """The value before the fault, which utilisation is counted from."""

    @property
    def title(self) -> str:
        return TITLES[self.name]

    @property
    def is_by_disk(self) -> bool:
        return self.name not in (*_OF_THE_WINDING, *_OF_THE_ENDS)

    def disk_at(self, index: int) -> int | None:
        """The disk of one of the values, from 1; None for a check of the whole winding."""
        if self.name in _OF_THE_ENDS:
            return self.disks if index else 1
        return index + 1 if self.is_by_disk else None

    @property
    def disk(self) -> int | None:
        return self.disk_at(self.index)

    @property
    def case(self) -> Any:
        return self.cases[self.index]

    @cached_property
    def utilisations(self) -> Array:
        """Value over limit. A limit of zero is met only by a value of zero."""
        return np.minimum(
            (self.values - self.origin) / np.maximum(self.limits - self.origin, 1e-30), 1e6
        )

    @cached_property
    def index(self) -> int:
        """Where the check is nearest to failing."""
        known = np.isfinite(self.utilisations).all()
        return int(np.argmax(self.utilisations if known else np.nan_to_num(self.values)))

    @property
    def utilisation(self) -> float:
        return float(self.utilisations[self.index])

    @property
    def status(self) -> Status:
        """A missing clamping force can only add to a pressure, so a failure stands without it."""
        return "fail" if self.utilisation > 1 else "not checked" if self.missing else "pass"


def verdict(checks: Iterable[Check]) -> Verdict:
    """Any failure decides it. It is never "pass" while a check lacks data."""
    statuses = {check.status for check in checks}
    return "fail" if "fail" in statuses else "pass" if statuses == {"pass"} else "incomplete"
