"""Peaks straight from every sample's loads, with none of the evaluator's shortcuts."""

import numpy as np

KEYS = ("peak_current_a", "peak_hoop_stress_mpa", "peak_axial_force_kn", "peak_compression_kn")


def plain_peaks(model, coil_currents):
    currents = model.layout.unstack(coil_currents)
    loads, found = model.loads(currents), {}
    for name, hoop in loads.hoop_stress_pa.items():
        axial = loads.axial_force_n[name].astype(float)
        running = np.pad(axial.cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
        found[name] = {
            "peak_current_a": np.abs(model.layout.winding_currents(coil_currents)[name]).max(),
            "peak_hoop_stress_mpa": hoop.flat[np.abs(hoop).argmax()] / 1e6,
            "peak_axial_force_kn": np.abs(axial).max() / 1e3,
            "peak_compression_kn": np.ptp(running, axis=2).max() / 1e3,
        }
    return found


def assert_same_peaks(found, expected, rel=0.01):
    """A winding that is all but idle is measured against a hundredth of the most loaded."""
    for key in KEYS:
        floor = 0.01 * rel * max(abs(peaks[key]) for peaks in expected.values())
        for name, peaks in expected.items():
            gap = abs(found[name][key] - peaks[key])
            assert gap <= rel * abs(peaks[key]) + floor, (name, key, found[name][key], peaks[key])


def flat(peaks_by_winding):
    """The sizes of an envelope's peaks, as (flat disks,)."""
    return np.concatenate([np.abs(peak.value).ravel() for peak in peaks_by_winding.values()])
