"""A fault current from the parts of it that can be trusted.

In a circuit of resistance and inductance it is a sinusoid on an offset that fades:

    i(θ) = a·cos θ + b·sin θ + c·exp(−θ·R/X)

A saturated CT only takes current away, and leaves the start of each lobe true.
"""

import numpy as np

from ampturn.records.analysis.arcs import POINTS, STRIDE, Arcs, Sampling, thinned
from ampturn.records.analysis.thresholds import CT_ERROR, DISTORTION, SIGMAS
from ampturn.records.waveform import PER_CYCLE
from ampturn.results import Array

FITTED_CYCLES = 6
"""Later crests are lower, and by then a source's voltage and frequency have drifted."""

_X_OVER_R = np.geomspace(1, 300, 60)
_ON_THE_FIT = 0.015
"""Of the peak: a point this near to a fit is taken as uncut."""
_LEAST_CERTAIN = 0.15
"""Of the peak. A fit that is less sure than this gives nothing that the worst angle would not."""
_FLANK = 0.9
"""Of the peak. Below this, a limit has not yet bent the wave."""
_TRIALS = 1500


def fits_a_fault(current: Array, noise: float, leeway: float = 1) -> bool:
    """Whether the known samples are a sinusoid on some fading offsets."""
    is_known = ~np.isnan(current)
    known = current[is_known]
    misfit = _through(current, is_known)[is_known] - known
    return bool(len(known) and misfit.std() < leeway * DISTORTION * known.std() + 2 * noise)


def is_flattened(current: Array, noise: float) -> bool:
    """Whether the highest crest's flanks lead well above it, as behind an input that limits."""
    peak = np.nanmax(np.abs(current), initial=0)
    is_flank = np.abs(current) < _FLANK * peak
    is_crest = np.abs(current) >= _FLANK * peak
    if np.count_nonzero(is_flank) < PER_CYCLE // 3 or np.isnan(current).any():
        return False
    fit = _through(current, is_flank)
    lost = np.abs(fit[is_crest]).max() - peak
    return bool(lost > DISTORTION * peak + 2 * SIGMAS * (noise + np.std((fit - current)[is_flank])))


def _through(current: Array, is_trusted: Array) -> Array:
    """The fault current through some samples.

    Each loop of an unbalanced fault has its own X/R, so it takes several offsets. But more than
    three would follow a CT's cut in a single cycle.
    """
    angle = 2 * np.pi * np.arange(len(current))[:, None] / PER_CYCLE
    x_over_r = np.geomspace(1.5, 100, 3 if len(current) < 2 * PER_CYCLE else 6)
    shapes = np.hstack([np.cos(angle), np.sin(angle), np.exp(-angle / x_over_r)])
    return shapes @ np.linalg.lstsq(shapes[is_trusted], current[is_trusted])[0]


def highest_fit(current: Array, is_cut: bool, sampling: Sampling) -> Array | None:
    """The highest fault current that one line's samples allow, from the fault's start.

    They are NaN where missing. None if they leave it too open, or are no single fault.
    """
    peak = np.fmax.reduce(np.abs(current))
    wave, noise = thinned(current[:, None])[:, 0] / peak, sampling.noise[0] / peak
    angle = 2 * np.pi * np.arange(len(current)) / PER_CYCLE
    shapes = _shapes(thinned(angle[:, None])[:, 0])
    is_trusted = _uncut(wave, shapes, noise) if is_cut else ~np.isnan(wave)
    if (count := np.count_nonzero(is_trusted)) < POINTS // 2:
        return None

    seen, known = shapes[:, is_trusted], wave[is_trusted]
    inverse = np.linalg.pinv(seen.mT @ seen)
    weights = inverse @ (seen.mT @ known[:, None])
    variance = ((seen @ weights)[..., 0] - known).var(axis=1) + (noise**2 + _ON_THE_FIT**2 / 25)
    # Neighbouring points err together, so a quarter of a cycle counts as one.
    independent = max(count / (POINTS / 4), 1)
    likely = np.flatnonzero(variance < variance.min() * (1 + SIGMAS**2 / independent))
    fits = (shapes[likely] @ weights[likely])[..., 0]
    member, crest = np.unravel_index(np.abs(fits).argmax(), fits.shape)
    best, fit = likely[member], fits[member]
    there = shapes[best, crest]
    error = np.sqrt(variance.min() * there @ inverse[best] @ there * count / independent)
    margin = SIGMAS * error / abs(fit[crest]) + 2 * CT_ERROR * is_cut

    is_exceeded = np.nanmax(np.abs(wave)) > abs(fit[crest]) * (1 + margin + DISTORTION)
    if margin > _LEAST_CERTAIN or variance.min() > DISTORTION**2 or is_exceeded:
        return None
    if is_cut and np.hypot(*weights[best, :2, 0]) * (1 + margin) < _sure_amplitude(wave, noise):
        return None
    return _shapes(angle)[best] @ weights[best, :, 0] * peak * (1 + margin)


def highest_phasor(current: Array, sampling: Sampling) -> complex | None:
    """The largest sinusoid that a stretch of one line follows, with its error added.

    It is seen from the first sample. None if no stretch is long enough to tell.
    """
    points, found = thinned(current[:, None]), []
    peak = np.fmax.reduce(np.abs(current))
    for length in (n for n in sampling.lengths if POINTS // 6 < n <= len(points)):
        arcs = Arcs.of(points, length, sampling)
        size, error = np.abs(arcs.phasor[:, 0]), SIGMAS * arcs.error[:, 0]
        tolerance = DISTORTION * peak * (length / POINTS) ** 2 / 2 + 2 * sampling.noise[0]
        is_clean = (arcs.misfit[:, 0] < tolerance) & (error < size / 2)
        if is_clean.any():
            best = int(np.where(is_clean, size - error, -1).argmax())
            middle = (STRIDE * (best + length / 2) - 0.5) / PER_CYCLE
            turned = arcs.phasor[best, 0] * np.exp(-2j * np.pi * middle)
            found.append((size[best] - error[best], turned * (1 + error[best] / size[best])))
    return complex(max(found, key=lambda each: each[0])[1]) if found else None


def _sure_amplitude(wave: Array, noise: float) -> float:
    """The least that the amplitude can be, by the fault's first quarter of a cycle."""
    sampling = Sampling(POINTS, np.array([noise]))
    arcs = Arcs.of(wave[1 : POINTS // 4 + 1, None], POINTS // 4, sampling)
    return float(np.nan_to_num(np.abs(arcs.phasor) - 2 * SIGMAS * arcs.error).max())


def _shapes(angle: Array) -> Array:
    """(X/R, points, 3)"""
    fading = np.exp(-angle / _X_OVER_R[:, None])
    return np.stack(np.broadcast_arrays(np.cos(angle), np.sin(angle), fading), axis=-1)


def _uncut(wave: Array, shapes: Array, noise: float) -> Array:
    """The points of a wave of peak 1 on the fault current that passes through most of them.

    That is found by random trials (RANSAC: Fischler and Bolles, 1981).
    """
    size, tolerance = np.abs(wave), _ON_THE_FIT + SIGMAS * noise
    is_live = size > 2 * tolerance
    rising = np.flatnonzero(is_live & (np.gradient(size) > tolerance))
    early = rising[rising < POINTS * 3 // 8]
    if len(early) < 2:
        return np.zeros(len(wave), bool)
    # Every trial passes through a point of the first rise, which no CT has yet cut.
    random = np.random.default_rng(0)
    points = np.column_stack([random.choice(early, _TRIALS), random.choice(rising, (_TRIALS, 2))])
    decay = random.integers(len(_X_OVER_R), size=_TRIALS)
    rows = shapes[decay[:, None], points]
    usable = np.abs(np.linalg.det(rows)) > 1e-3
    weights = np.linalg.solve(rows[usable], wave[points[usable], None])
    fits = (shapes[decay[usable]] @ weights)[..., 0]
    is_on = np.zeros(len(wave), bool)
    for _ in range(3 * bool(len(fits))):
        # Points on a fit speak for it, and points beyond it against it.
        on = np.fmax(1 - ((fits - wave) / (2 * tolerance)) ** 2, 0) * is_live
        beyond = np.fmax(np.clip((size - np.abs(fits)) / (2 * tolerance) - 1, None, 1), 0)
        fit = fits[(on - beyond / 2).sum(axis=1).argmax()]
        is_on = (np.abs(fit - wave) < tolerance) & is_live
        seen = shapes[:, is_on]
        fits = (shapes @ np.linalg.pinv(seen.mT @ seen) @ (seen.mT @ wave[is_on, None]))[..., 0]
    # A cut wave crosses the fit here and there, so only runs count.
    in_threes = np.convolve(is_on, np.ones(3), "same") == 3
    is_on = np.convolve(in_threes, np.ones(3), "same") > 0
    return is_on & is_on[: POINTS * 3 // 8].any()
