"""What an assessment found."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ampturn.design.limits import LIMITS
from ampturn.design.model import Design
from ampturn.loads.case import Case
from ampturn.loads.envelope import Envelope, WindingPeaks
from ampturn.mechanics.checks import Check, Verdict, verdict
from ampturn.results import Array
from ampturn.studies.assess.inrush import Energisation
from ampturn.studies.assess.notes import cautions
from ampturn.studies.assess.vibration import Vibration


@dataclass(frozen=True, eq=False)
class Assessment:
    """The checks run winding by winding. `design` holds the limits that were used."""

    design: Design
    checks: list[Check]
    peaks: Envelope
    """Of the short circuits."""
    inrush: list[Energisation]
    vibration: dict[str, Vibration]
    counts: dict[str, int]
    assumptions: list[str]

    @property
    def windings(self) -> dict[str, WindingPeaks]:
        return self.peaks.windings()

    @property
    def clamp_force_n(self) -> Array:
        """Of all the windings of a limb together, on its upper and its lower clamp."""
        return self.peaks.clamp_force_n().value.max(axis=0)

    @property
    def verdict(self) -> Verdict:
        return verdict(self.checks)

    @property
    def governing(self) -> Check:
        """The check with the highest utilisation."""
        return max(self.checks, key=lambda check: np.nan_to_num(check.utilisation))

    @property
    def missing(self) -> dict[str, list[str]]:
        """By winding, the keys that the checks lack."""
        keys: dict[str, dict[str, None]] = {check.winding: {} for check in self.checks}
        for check in self.checks:
            keys[check.winding] |= dict.fromkeys(check.missing)
        return {name: list(lacking) for name, lacking in keys.items() if lacking}

    @property
    def warnings(self) -> list[str]:
        return cautions(self.design, self.vibration)

    def case_of(self, check: Check) -> Case | None:
        """The case that governs a check; None if nothing loads the winding in that way."""
        return check.case

    def limits(self) -> dict[str, dict[str, Any]]:
        """Each limit and assumed value that took part, with its source and standing."""
        used = {rule for check in self.checks for rule in check.rules}
        used |= {"axial_tolerance_pct", "yoke_allowance"}
        for vibration in self.vibration.values():
            used.add("damping_ratio")
            used |= set() if vibration.winding.supports.modulus_pa else {"insulation_modulus_mpa"}
        rows = {name: asdict(limit) for name, limit in LIMITS.items() if name in used}
        for name, value in self.design.limits:
            if name in rows:
                rows[name] |= {"value": value, "source": "the user", "standing": "overridden"}
        return rows

    def to_json(self) -> dict[str, Any]:
        return {
            "design": self.design.name,
            "verdict": self.verdict,
            "governing": self._check_json(self.governing),
            "windings": self.windings,
            "clamp_force_kn": dict(zip(("upper", "lower"), self.clamp_force_n / 1e3, strict=True)),
            "inrush": {each.side: each.to_json() for each in self.inrush},
            "checks": [self._check_json(check) for check in self.checks],
            "missing": self.missing,
            "vibration": {name: each.to_json() for name, each in self.vibration.items()},
            "warnings": self.warnings,
            "limits": self.limits(),
            "counts": self.counts,
            "assumptions": self.assumptions,
        }

    def _check_json(self, check: Check) -> dict[str, Any]:
        case, at = self.case_of(check), check.index
        numbers = {
            "value": check.values[at],
            "limit": check.limits[at],
            "utilisation": check.utilisation,
        }
        return {
            "check": check.name,
            "title": check.title,
            "winding": check.winding,
            "status": check.status,
            **{key: float(v) if math.isfinite(v) else None for key, v in numbers.items()},
            "unit": check.unit,
            "disk": check.disk,
            "case": case and case.to_json(),
            "missing": list(check.missing),
            "limits": list(check.rules),
        }
