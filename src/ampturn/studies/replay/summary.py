"""An event's result as plain data: what the commands print, and a ledger keeps."""

from typing import Any

import numpy as np

from ampturn.records.analysis.episodes import Episode
from ampturn.records.analysis.events import Event
from ampturn.studies.replay.effect import Effect
from ampturn.studies.replay.verdict import advise, judge

_RANGED = (
    "peak_current_a",
    "peak_hoop_stress_mpa",
    "peak_axial_force_kn",
    "peak_compression_kn",
    "end_thrust_kn",
)


def summarise(effect: Effect, impedance_pu: float) -> dict[str, Any]:
    event, duty = effect.event, effect.event.duty
    known = [check for check in effect.checks if np.isfinite(check.utilisation)]
    i2t_ka2s = (duty.i2t_a2s.round(6) / 1e6).reshape(len(event.sides), -1)
    verdict, reasons = judge(event, effect.checks)
    return {
        "event": event.kind,
        "events": [_episode(each, event) for each in event.episodes],
        "evidence": list(dict.fromkeys(event.findings.evidence)),
        "model": effect.twin.model,
        "tap": effect.twin.design.tap,
        "windings": _with_ranges(effect),
        "utilisation": max((check.utilisation for check in known), default=None),
        "verdict": verdict,
        "reasons": reasons,
        "advice": advise(event, verdict),
        "checks": [
            {
                "check": check.name,
                "winding": check.winding,
                "utilisation": check.utilisation,
                "status": check.status,
                "case": check.case and check.case.describe(),
            }
            for check in known
        ],
        "fatigue_damage": float(effect.damage.max()),
        "current_pu": duty.current_pu,
        "duration_s": duty.duration_s,
        "duration_is_lower_bound": event.outlasts_record,
        "i2t_ka2s": dict(zip(event.sides, i2t_ka2s.tolist(), strict=True)),
        "impedance_pu": impedance_pu,
        "notes": list(effect.notes),
    }


def _episode(episode: Episode, event: Event) -> dict[str, Any]:
    return {
        "event": episode.kind,
        "start_s": event.time_of(episode.start),
        "end_s": event.time_of(episode.end - 1),
        "lines": [event.balance.channel_names[line] for line in episode.lines],
        "current_pu": episode.current_pu,
    }


def _with_ranges(effect: Effect) -> dict[str, dict[str, Any]]:
    """The usual keys hold the top. `range[key]` is [low, high], in size."""
    tops: dict[str, Any] = effect.peaks.windings()
    lows: list[Any] = [tops if each is effect.peaks else each.windings() for each in effect.least]
    return {
        name: top
        | {
            "range": {
                key: [min(abs(each[name][key]) for each in (tops, *lows)), abs(top[key])]
                for key in _RANGED
            }
        }
        for name, top in tops.items()
    }
