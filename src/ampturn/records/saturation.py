"""Currents that a saturated CT, or a clipping recorder, has cut pieces from.

Saturation only ever takes current away, and leaves the start of each lobe true.
"""

from itertools import combinations

import numpy as np

from ampturn.records.waveform import PER_CYCLE, Windows
from ampturn.results import Array

LEAST_SATURATING_PU = 1.5
"""Below this peak, per unit of rated RMS current, a CT is taken as sound."""

_DISTORTED = 0.02
_AGREES = 0.04
_FITTED_CYCLES = 6
_LEAST_FITTED_PU = 3.0
_X_OVER_R = np.geomspace(1.5, 300, 80)
_TRIALS = 1500


def restore_from_others(
    lines: Array, checks: Array, phases: int, most_left: float
) -> tuple[Array, list[int]] | None:
    """Rebuild the channels that, being too weak, keep the `checks` from summing to 0.

    Of the sets of channels that could be to blame, it is the one that leaves the cleanest waves.
    Those keep at most the share `most_left` of the roughness.
    """
    peak, lag = np.abs(lines).max(), PER_CYCLE // 8
    active = lines[np.abs(lines @ checks).max(axis=1) > _AGREES * peak / 2]
    active = active[:: len(active) // 2000 + 1]
    # This filter passes nothing of a sinusoid on a steady offset.
    change = lines[lag:] - lines[:-lag]
    rough = change[2 * lag :] - np.sqrt(2) * change[lag:-lag] + change[: -2 * lag]
    roughness, trials = rough.T @ rough, []
    suspects = np.flatnonzero(np.abs(lines).max(axis=0) > max(LEAST_SATURATING_PU, 0.05 * peak))
    for weak in (
        list(some) for count in (1, 2, 3, 4) for some in combinations(suspects.tolist(), count)
    ):
        options = [checks]
        if len(weak) == 3 and weak[0] // phases == weak[2] // phases:
            # With a whole side cut, its zero sequence may be nothing but the cuts.
            options.append(np.column_stack([checks, np.isin(range(len(checks)), weak) / 3]))
        for sums in options:
            mend = np.eye(len(checks))
            mend[:, weak] -= sums @ np.linalg.pinv(sums[weak], rcond=1e-9)
            if np.abs(active @ mend @ sums).max(initial=0) <= _AGREES * peak:
                trials.append((np.sum(mend * (roughness @ mend)) * 1.02 ** len(weak), weak, mend))
    for left, weak, mend in sorted(trials, key=lambda trial: trial[0])[:4]:
        restored = lines @ mend
        if left < most_left * roughness.trace() and _is_cut_from(lines[:, weak], restored[:, weak]):
            return restored, weak
    return None


def _is_cut_from(measured: Array, true: Array) -> bool:
    """Whether each channel is weaker than the truth, and follows it for part of the time."""
    peak = np.abs(true).max(axis=0)
    is_weaker = (measured**2).sum(axis=0) < 1.01 * (true**2).sum(axis=0)
    is_high = np.abs(true) > np.maximum(0.1 * peak, LEAST_SATURATING_PU)
    follows = (is_high & (np.abs(measured - true) < 0.15 * np.abs(true))).sum(axis=0)
    return bool((is_weaker & (follows >= PER_CYCLE / 16)).all())


def restore_by_shape(lines: Array, windows: Windows) -> tuple[Array, list[int]]:
    """Rebuild each cut channel as the fault current that its uncut parts belong to.

    Nothing is rebuilt unless that explains all the strong distortion, for inrush looks cut too.
    """
    restored, cut = lines.copy(), []
    for channel, current in enumerate(lines.T):
        for start, end in _faults(current):
            inside = (windows.start >= start) & (windows.start + PER_CYCLE <= end)
            distortion = windows.distortion[inside, channel]
            share = distortion / (np.abs(windows.phasor[inside, channel]) + 1e-12)
            end = min(end, start + _FITTED_CYCLES * PER_CYCLE)
            if (share > _DISTORTED).any() and (whole := _uncut(current[start:end])) is not None:
                restored[start:end, channel] = whole
                cut.append(channel)
            elif len(share) and share.min() > 2 * _DISTORTED:
                return lines, []
    return restored, sorted(set(cut))


def _faults(current: Array) -> list[tuple[int, int]]:
    """The stretches of high current, with no lull of a cycle or more within one."""
    size = np.abs(current)
    high = np.flatnonzero(size > max(LEAST_SATURATING_PU, 0.1 * size.max()))
    if not len(high):
        return []
    breaks = np.flatnonzero(np.diff(high) > PER_CYCLE)
    return list(zip(high[np.append(0, breaks + 1)], high[np.append(breaks, -1)] + 1, strict=True))


def _uncut(current: Array) -> Array | None:
    """The sinusoid on a decaying offset that this was cut from, if it was."""
    peak = np.abs(current).max()
    wave = current / peak
    if _is_whole(wave) or (fit := _consensus(wave)) is None:
        return None
    lost, size = np.sign(fit) * (fit - wave), np.abs(wave)
    agrees = (np.abs(lost) < 0.025) & (size > 0.05)
    first = slice(0, PER_CYCLE // 32)
    # Inrush lacks the minor lobes of such a wave, but has all of the major ones.
    is_major = fit * np.sign(fit[np.abs(fit).argmax()]) > 0.3
    is_cut = lost[is_major].max(initial=0) > 0.08 and np.mean(size > np.abs(fit) + 0.08) < 0.15
    follows = agrees.mean() > 0.25 and np.abs(lost[first]).max() < 0.08
    # A fault that has merely become smaller leaves the fit for whole cycles.
    by_cycle = agrees[: len(agrees) // PER_CYCLE * PER_CYCLE].reshape(-1, PER_CYCLE).mean(axis=1)
    is_fault = np.abs(fit).max() * peak > _LEAST_FITTED_PU  # Harmonics flatten a load's crests too.
    return fit * peak if is_fault and is_cut and follows and (by_cycle > 0.1).all() else None


def _is_whole(wave: Array) -> bool:
    """Whether a sinusoid on several decaying offsets gives a wave of peak 1, to 1 %.

    Each loop of an unbalanced fault has its own X/R, so one offset alone would seem cut.
    """
    angle = 2 * np.pi * np.arange(len(wave))[:, None] / PER_CYCLE
    shapes = np.hstack([np.cos(angle), np.sin(angle), np.exp(-angle / np.geomspace(0.2, 100, 7))])
    return bool(np.abs(shapes @ np.linalg.lstsq(shapes, wave)[0] - wave).max() < 0.01)


def _consensus(wave: Array) -> Array | None:
    """The fault current that passes through most of a wave of peak 1, by random trials."""
    angle = 2 * np.pi * np.arange(len(wave)) / PER_CYCLE
    shapes = np.stack(
        np.broadcast_arrays(np.cos(angle), np.sin(angle), np.exp(-angle / _X_OVER_R[:, None])),
        axis=-1,
    )
    size = np.abs(wave)
    rising = np.flatnonzero((size > 0.05) & (np.gradient(size) > 0.1 * angle[1]))
    early = rising[rising < PER_CYCLE // 4]
    if len(early) < 3:
        return None
    # Every trial passes through two points of the first rise, which no CT has yet cut.
    random = np.random.default_rng(0)
    points = np.column_stack([random.choice(early, (_TRIALS, 2)), random.choice(rising, _TRIALS)])
    decay = random.integers(len(_X_OVER_R), size=_TRIALS)
    rows = shapes[decay[:, None], points]
    usable = np.abs(np.linalg.det(rows)) > 1e-3
    weights = np.linalg.solve(rows[usable], wave[points[usable], None])
    fits = (shapes[:, ::4][decay[usable]] @ weights)[..., 0]
    if not len(fits):
        return None
    best = _support(fits, wave[::4]).argmax()
    fit = shapes[decay[usable][best]] @ weights[best, :, 0]
    for tolerance in (0.04, 0.03, 0.02, 0.015, 0.015):
        near = (np.abs(fit - wave) < tolerance) & (size > 0.05)
        seen = shapes[:, near].transpose(0, 2, 1)
        fits = (shapes @ np.linalg.pinv(seen @ shapes[:, near]) @ (seen @ wave[near, None]))[..., 0]
        fit = fits[_support(fits, wave).argmax()]
    return fit


def _support(fits: Array, wave: Array) -> Array:
    """Points on a fit speak for it, and points beyond it against it."""
    on = np.maximum(1 - ((fits - wave) / 0.03) ** 2, 0) * (np.abs(wave) > 0.05)
    beyond = np.clip(np.abs(wave) - np.abs(fits) - 0.03, 0, 0.1) * 5
    return (on - beyond).sum(axis=-1) - 1e9 * (np.abs(fits).max(axis=-1) > 8)
