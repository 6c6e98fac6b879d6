"""The 2D loads that `assess` uses, against the 3D ones, on the examples without parallel paths.

Each model sees the same faults, taps and misalignments, with the core unsaturated. A figure is the
2D peak over the 3D one, less 100 %: a negative one means that 2D is too low. The 2D `pressing_n`,
`end_n` and `lift_n` hold the `yoke_allowance`, as in `assess`. Nothing is timed.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from ampturn import Solver
from ampturn.circuit.fault import Fault
from ampturn.circuit.fault_set import bolted_faults
from ampturn.design import example_names, load_design
from ampturn.design.limits import limit_values
from ampturn.design.model import Design
from ampturn.design.winding import Winding
from ampturn.fem.impedance import winding_inductance_h
from ampturn.loads.instants import Instants
from ampturn.mechanics.demand import demands_of
from ampturn.mechanics.stack import Stack

TOLERANCE = 0.003
"""The misalignment, as a share of the tallest winding."""
VIEWS = ("axisymmetric", "planar", "3d mean", "3d sector")


def settings(design: Design) -> Iterator[Design]:
    """The extreme taps as drawn; and the principal one, with each winding moved up and down."""
    yield from map(design.at_tap, {0, design.tap_positions[0], design.tap_positions[-1]})
    shift = TOLERANCE * max(w.disk_top_m[0] - w.disk_bottom_m[-1] for w in design.windings)
    for moved, sign in product(design.windings, (1, -1)):
        windings = [w.raised(sign * shift) if w is moved else w for w in design.windings]
        yield replace(design, windings=tuple(windings))


def views(design: Design) -> Iterator[np.ndarray]:
    """(instants, cuts, 2, flat disks) for each of `VIEWS`."""
    faults = bolted_faults(design, winding_inductance_h(design), Fault(""))
    currents = Instants.of(faults).strongest(step=0.02, share=0.9).currents_a
    for model in ("axisymmetric", "planar", "3d"):
        solver = Solver(design, model)
        field = np.tensordot(currents, solver.load_per_ampere(solver.tangent().states), 1)
        loads = field * currents[:, None, None, design.layout.disk_coil]
        if model == "3d":
            yield loads.mean(axis=1, keepdims=True)
        yield loads


def checked_demands(winding: Winding, asked: dict, allowance: float) -> dict:
    """What the checks take from a winding's demands."""
    clamped = (winding.supports.clamping_force_n or 0) + allowance * asked["squeeze_n"]
    pressing = np.maximum(clamped, allowance * asked["slack_n"])
    return {
        "tension_pa": asked["tension_pa"],
        "compression_pa": asked["compression_pa"],
        "axial_n": np.abs(asked["upward_n"]),
        "pressing_n": pressing,
        "end_n": pressing[..., [0, -1]],
        "support_n": asked["slack_n"][..., [0, -1]],
        "lift_n": allowance * asked["lift_n"],
        "slack_n": asked["slack_n"],
    }


def peaks(design: Design) -> dict[tuple[str, str], np.ndarray]:
    """By winding and demand, the highest value in each view."""
    highest = defaultdict(lambda: np.zeros(len(VIEWS)))
    for unit in settings(design):
        for k, by_cut in enumerate(views(unit)):
            stacks = {column: Stack.of(unit, column) for column in unit.layout.columns}
            demands = demands_of(unit, stacks, unit.layout.by_disk(by_cut))
            for w in unit.windings:
                allowance = 1 if "3d" in VIEWS[k] else limit_values(unit.limits)["yoke_allowance"]
                asked = checked_demands(w, demands[w.name], allowance)
                for quantity, values in asked.items():
                    highest[w.name, quantity][k] = max(highest[w.name, quantity][k], values.max())
    return highest


def main(names: list[str]) -> None:
    print("3D mean | axisymmetric, planar and their envelope on it | envelope on the worst sector")
    for name in names:
        design = load_design(name)
        found = peaks(design) if design.phases == 3 else {}
        for (winding, quantity), (*flat, mean, sector) in found.items():
            alike = ("tension_pa", "compression_pa") if quantity.endswith("_pa") else ("axial_n",)
            if mean < 0.1 * max(found[winding, other][2] for other in alike):
                continue  # Such as the tension of a winding that is only pressed.
            print(
                f"{name:8} {winding:4} {quantity:15} {mean:9.3g} |",
                *(f"{100 * (value / mean - 1):+6.1f}" for value in [*flat, max(flat)]),
                f"| {100 * (max(flat) / sector - 1):+6.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1:] or [name for name in example_names() if not load_design(name).has_loops])
