"""Which way each side's CTs face, which tap the unit was on, and whether lines are mixed up.

Currents are per unit of rated RMS current, and rows with a missing value take no part.
"""

from collections.abc import Mapping
from itertools import permutations, product

import numpy as np

from ampturn.design.parts import Tap
from ampturn.errors import InputError
from ampturn.records.analysis.balance import Balance
from ampturn.records.analysis.thresholds import CT_ERROR, IDLE_PU, RATIO_ERROR
from ampturn.records.channels import LineCurrents
from ampturn.records.waveform import PER_CYCLE
from ampturn.results import Array

_TELLS_TAP = CT_ERROR / 6
"""The least by which the worst tap must balance worse than twice the best."""
_LIKE_ANOTHER_TAP = 0.02 / np.sqrt(2)
"""The mismatch that two CTs of class 5P leave, if each is 1 % off."""


def mismatch(lines: Array, sums: Array) -> float:
    """The RMS of some (channels, sums), over that of the channels."""
    known = _known(lines)
    return _share(known.T @ known, sums)


def polarities(lines: Array, load: Array | None, balance: Balance) -> tuple[list[Array], bool]:
    """The signs of the channels that may be right, best first, and whether the `load` told.

    The load before the event decides where it can, for a fault inside the unit that both sides
    feed looks much like a through-fault with one side reversed.
    """
    options = _sign_options(balance)
    if len(options) > 1 and len(change := _shared_change(lines, balance)):
        # Inrush and a saturated CT spoil most of a cycle, so the best quarter of it decides.
        sizes = [np.abs(change @ (s[:, None] * balance.residual)).sum(axis=1) for s in options]
        options = [options[k] for k in np.argsort(np.quantile(sizes, 0.25, axis=1), kind="stable")]
    if len(options) > 1 and load is not None:
        left = [mismatch(load, signs[:, None] * balance.residual) for signs in options]
        if fit := [s for s, share in zip(options, left, strict=True) if share < 2 * RATIO_ERROR]:
            return fit, True
    return options, False


def balancing_taps(lines: LineCurrents, balances: Mapping[Tap, Balance]) -> tuple[list[Tap], Tap]:
    """The taps that the record allows, and that which fits best. There are none if it cannot tell.

    The cycles that balance best decide, since bad data and saturation only ever spoil a balance.
    """
    taps, rated_a = list(balances), balances[0].rated_a
    per_cycle = max(int(np.searchsorted(lines.time_s, 1 / lines.frequency_hz)), 4)
    count = len(lines.time_s) // per_cycle
    cycles = (lines.values_a[: count * per_cycle] / rated_a).reshape(count, per_cycle, len(rated_a))
    grams = cycles.mT @ cycles
    energy = np.trace(grams, axis1=1, axis2=2)
    is_live = energy > per_cycle * len(rated_a) * IDLE_PU**2
    if len(lines.sides) == 1 or not is_live.any():
        return [], 0
    forms = [
        [
            (sums := (signs * rated_a / at.rated_a)[:, None] * at.residual) @ sums.T
            for signs in _sign_options(at)
        ]
        for at in balances.values()
    ]
    squares = np.tensordot(grams[is_live], forms, ((1, 2), (2, 3))) / energy[is_live, None, None]
    best = np.maximum(squares.min(axis=(1, 2)), 0)
    left = np.sqrt(
        np.maximum(squares[best <= 4 * best.min() + _TELLS_TAP**2].mean(axis=0).min(axis=1), 0)
    )
    nearest = taps[int(left.argmin())] if left.min() < RATIO_ERROR else 0
    tells = left.min() < CT_ERROR and left.max() > 2 * left.min() + _TELLS_TAP
    most = np.hypot(left.min(), _LIKE_ANOTHER_TAP)
    return [tap for tap, each in zip(taps, left, strict=True) if tells and each <= most], nearest


def refuse_mislabelled(lines: Array, balance: Balance) -> None:
    """If another order or sign of one side's channels would make the whole record balance."""
    known, trials = _known(lines), []
    gram = known.T @ known
    for side, order, signs in product(
        range(len(balance.measured)),
        permutations(range(balance.phases)),
        product((1, -1), repeat=balance.phases),
    ):
        residual, columns = balance.residual.copy(), balance.columns[side]
        residual[columns[list(order)]] = np.array(signs)[:, None] * balance.residual[columns]
        if _share(gram, residual) < RATIO_ERROR / 2:
            changes = np.count_nonzero(np.array(order) != range(len(order))) + signs.count(-1)
            trials.append((changes, side, order, signs))
    if not trials:
        return
    _, side, order, signs = min(trials, key=lambda trial: trial[:2])
    if order == tuple(range(balance.phases)) and len(set(signs)) == 1:
        return  # That is the whole side's polarity, which is free.
    places = (
        ("minus " if sign < 0 else "") + ("first", "second", "third")[k]
        for k, sign in zip(order, signs, strict=True)
    )
    raise InputError(
        "The sides do not balance as mapped, but they would with the channels of "
        f"{balance.name(balance.measured[side])} in the order {', '.join(places)}. Correct "
        "--channels (a leading minus reverses a channel), or the design's vector group."
    )


def _shared_change(lines: Array, balance: Balance) -> Array:
    """Steps of a 16th of a cycle, wherever a second side has much of its highest current."""
    change = _known(np.diff(lines[:: PER_CYCLE // 16], axis=0))
    second = np.sort(np.abs(change)[:, balance.columns].sum(axis=2))[:, -2]
    return change[second > np.quantile(second, 0.98) / 3] if len(change) else change


def _known(lines: Array) -> Array:
    return lines[~np.isnan(lines).any(axis=1)] if np.isnan(lines.sum()) else lines


def _share(gram: Array, sums: Array) -> float:
    return float(np.sqrt(max(np.sum(sums * (gram @ sums)), 0) / (gram.trace() + 1e-24)))


def _sign_options(balance: Balance) -> list[Array]:
    sides = product((1, -1), repeat=len(balance.measured) - 1)
    return [np.repeat((1, *signs), balance.phases) for signs in sides]
