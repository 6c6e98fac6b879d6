"""An event's result as plain data: what the commands print, and a ledger keeps."""

from typing import Any

import numpy as np

from ampturn.mechanics.checks import verdict
from ampturn.studies.replay.effect import Effect


def summarise(effect: Effect, impedance_pu: float) -> dict[str, Any]:
    event, duty = effect.event, effect.event.duty
    known = [check for check in effect.checks if np.isfinite(check.utilisation)]
    status = verdict(effect.checks)
    is_unsure = event.may_be_higher or event.kind in ("internal-fault", "unknown")
    # A relay's through-fault monitor counts neither load, inrush nor an internal fault.
    is_duty = event.kind in ("through-fault", "unknown")
    i2t_ka2s = (duty.i2t_a2s.round(6) * is_duty / 1e6).reshape(len(event.sides), -1)
    return {
        "event": event.kind,
        "model": effect.twin.model,
        "tap": effect.twin.design.tap,
        "windings": effect.peaks.windings(),
        "utilisation": max((check.utilisation for check in known), default=None),
        "verdict": "incomplete" if is_unsure and status == "pass" else status,
        "checks": [
            {"check": c.name, "winding": c.winding, "utilisation": c.utilisation} for c in known
        ],
        "fatigue_damage": float(effect.damage.max()),
        "current_pu": duty.current_pu,
        "duration_s": duty.duration_s * is_duty,
        "i2t_ka2s": dict(zip(event.sides, i2t_ka2s.tolist(), strict=True)),
        "impedance_pu": impedance_pu,
        "notes": list(effect.notes),
    }
