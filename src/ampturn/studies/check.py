"""What a design implies before any fault: ratings, flux density and impedances."""

from dataclasses import dataclass
from typing import Any

from ampturn.design import Design
from ampturn.design.readings import design_notes
from ampturn.fem.impedance import impedance_pct


@dataclass(frozen=True)
class DesignCheck:
    """The figures that an engineer compares with the nameplate."""

    design: Design
    impedance_pct: dict[str, float]

    def to_json(self) -> dict[str, Any]:
        design = self.design
        return {
            "design": design.name,
            "tap": design.tap,
            "impedance_pct": self.impedance_pct,
            "volts_per_turn": design.volts_per_turn,
            "peak_flux_density_t": design.peak_flux_density_t,
            "windings": {
                w.name: {
                    "turns": float(turns),
                    "disks": w.disks,
                    "resistance_ohm": w.resistance_ohm,
                }
                for w, turns in zip(design.windings, design.turns, strict=True)
            },
            "notes": design_notes(design),
        }


def check_design(design: Design) -> DesignCheck:
    return DesignCheck(design, impedance_pct(design))
