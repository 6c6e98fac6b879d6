"""Real designs against FLD12 and a converged series, and a cold fault on each example of them.

Needs the public data in `../shared`.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from ampturn import Fault, Solver, run_fault, run_losses
from ampturn.design import Design, parse_design
from ampturn.design.fld12 import import_fld12
from ampturn.fem.impedance import impedance_pct
from ampturn.results import Loads, running_sum, slack_compression

FOLDER = Path(__file__).parents[2] / "shared" / "reference" / "fld12"
COLD_FAULTS = {"31mva": "LV", "1000kva": "LV", "5000kva": "LV1", "200mva": "LV"}


def imported(name: str) -> Design:
    return parse_design(import_fld12(FOLDER / f"{name}.inp")[0])


def relative_errors(name: str, reference: dict) -> dict[tuple[str, str], list[float]]:
    """By reference and quantity, for each layer."""
    design, errors = imported(name), defaultdict(list)
    losses = run_losses(design)
    found, peer = losses.to_json(), list(reference["reactance_pct"])[-1]
    errors[peer, "reactance"].append(found["reactance_pct"] / reference["reactance_pct"][peer] - 1)

    peak_a = losses.loading.even_a.real * 1.8 * math.sqrt(2) / reference["impedance_for_forces_pu"]
    solver, currents_a = Solver(design), np.kron(peak_a, [1, 0, 0])
    unsaturated = solver.load_per_ampere((currents_a @ solver.tangent().states)[None])[:, 0]
    loads = Loads(unsaturated * currents_a[design.layout.disk_coil], design.layout)
    for number, layer in enumerate(reference["layers"], 1):
        truth, own = layer[peer], found["windings"][winding := f"L{number}"]
        eddy_kw = truth["eddy_axial_kw"] + truth["eddy_radial_kw"]
        errors[peer, "eddy loss"].append(own["eddy_loss_kw"] / 3 / eddy_kw - 1)
        if truth["dc_kw"]:
            errors[peer, "DC loss"].append(own["dc_loss_kw"] / 3 / truth["dc_kw"] - 1)
        if truth["dc_kw"] and peer == "series":
            hoop_mpa = np.abs(loads.hoop_stress_pa[winding]).max() / 1e6
            errors[peer, "hoop stress"].append(hoop_mpa / abs(truth["hoop_mpa"]) - 1)
            # The reference gives each layer supports of its own, even where it stands on another.
            springs_n = slack_compression(running_sum(loads.axial_force_n[winding][0, 0]))
            ours_n = springs_n.max(), springs_n[0], springs_n[-1]
            theirs_kn = [truth[key] for key in ("within_kn", "upper_kn", "lower_kn")]
            errors[peer, "axial forces"] += list(
                (np.divide(ours_n, 1e3) - theirs_kn) / theirs_kn[0]
            )
    return errors


def foil() -> str:
    design = imported("foil")
    own = run_losses(design).to_json()["windings"]["L1"]
    # The reference's current is the rated one over its reactance alone.
    loop = Fault("T2", x_over_r=14, impedance_factor=3.698 / math.hypot(3.698, 0.76))
    thrust_kn = max(w["end_thrust_kn"] for w in run_fault(design, loop).peaks.windings().values())
    extra = 1 + own["eddy_loss_kw"] / own["dc_loss_kw"]
    return f"{impedance_pct(design)['T2-T1']:.3f} %; {extra:.3f}; {thrust_kn:.1f} kN"


def cold_fault_s(unit: str, side: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "ampturn", "fault", unit, "--side", side, "--json"]
        start = time.perf_counter()
        subprocess.run(
            command, env=os.environ | {"AMPTURN_CACHE": folder}, check=True, capture_output=True
        )
        return time.perf_counter() - start


if __name__ == "__main__":
    worst: dict[tuple[str, str], float] = defaultdict(float)
    for name, reference in json.loads((FOLDER / "results.json").read_text()).items():
        for key, errors in relative_errors(name, reference).items():
            worst[key] = max(worst[key], 100 * np.abs(errors).max())
    for (peer, quantity), error in sorted(worst.items()):
        print(f"{quantity} against {peer}: {error:.2f} %")
    print(f"foil: {foil()}")
    rounds = [[cold_fault_s(*case) for case in COLD_FAULTS.items()] for _ in range(5)]
    medians = np.median(rounds, axis=0)
    for unit, seconds in zip(COLD_FAULTS, medians, strict=True):
        print(f"cold fault on {unit}: {seconds:.2f} s, {seconds / medians[0]:.2f} of that on 31mva")
