"""Coils in a round window of ideal iron: a cosine series in z, and finite volumes in r.

With u = r·A, each wavenumber k obeys (u'/r)' − k²·u/r = −μ0·J, and u' = 0 at both walls.
"""

import numpy as np
from scipy.linalg import solveh_banded

MU0 = 4e-7 * np.pi
_CELLS, _MODES = 500, 900


def leakage_h(coils, limb_m, wall_m, height_m):
    """Each coil is rows of (inner, outer, bottom, top, turns). It holds for balanced currents."""
    faces = np.linspace(limb_m, wall_m, _CELLS + 1)
    centres, step = (faces[1:] + faces[:-1]) / 2, faces[1] - faces[0]
    k = np.pi / height_m * np.arange(_MODES + 1)
    turns = np.zeros((_MODES + 1, _CELLS, len(coils)))
    for number, blocks in enumerate(coils):
        inner, outer, bottom, top, count = np.transpose(blocks)
        across = np.diff(np.clip(faces[:, None], inner, outer), axis=0) / (outer - inner)
        middle = (top + bottom + height_m) / 2
        along = np.cos(np.outer(k, middle)) * np.sinc(np.outer(k, top - bottom) / (2 * np.pi))
        turns[:, :, number] = (along * count) @ across.T

    outside = turns[0].sum(axis=0) - np.cumsum(turns[0], axis=0)[:-1]
    inductance_h = (outside.T * faces[1:-1] * step) @ outside
    link = 1 / (faces[1:-1] * step)
    for wavenumber, sources in zip(k[1:], turns[1:], strict=True):
        diagonal = wavenumber**2 * step / centres + np.append(link, 0) + np.append(0, link)
        inductance_h += 2 * sources.T @ solveh_banded([np.append(0, -link), diagonal], sources)
    return 2 * np.pi * MU0 / height_m * inductance_h
