"""The figures of a withstand assessment."""

import textwrap
from typing import Any

import numpy as np

from ampturn.design.winding import Winding
from ampturn.fem.axisymmetric import wall_radii_m
from ampturn.mechanics.checks import TITLES, Check
from ampturn.report.checks import percent
from ampturn.report.document import Document
from ampturn.report.plots import COLOURS, plain, titled
from ampturn.results import Array
from ampturn.studies.assess import Assessment
from ampturn.studies.assess.vibration import Vibration

_AT_ENDS = ("end_thrust", "end_ring_pressure")
_TOP_PCT = 125
_SCALE = [[0, "#dfe9f5"], [0.4, "#7fb2d9"], [0.6, "#f3d97a"], [0.8, "#e8892b"]]
_SCALE += [[0.8, "#c0392b"], [1, "#6d150c"]]
_LIMIT_LINE = {"type": "line", "line": {"color": "#c0392b", "width": 1.5, "dash": "dash"}}


def add_chart(doc: Document, result: Assessment) -> None:
    """One group of bars for each check, with one bar for each winding."""
    names = [name for name in TITLES if any(check.name == name for check in result.checks)]
    top = max(110, 1.12 * min(100 * result.governing.utilisation, 300))
    traces = []
    for k, winding in enumerate(dict.fromkeys(check.winding for check in result.checks)):
        checks = [check for check in result.checks if check.winding == winding]
        used = [percent(check) for check in checks]
        traces.append(
            {
                "type": "bar",
                "name": plain(winding),
                "x": [_wrapped(check.title) for check in checks],
                "y": [min(value or 0, 300) for value in used],
                "text": ["not checked" if value is None else str(value) for value in used],
                "textposition": "outside",
                "textangle": -90 if None in used or len(result.checks) > 24 else 0,
                "constraintext": "none",
                "textfont": {"size": 11},
                "hoverinfo": "x+text+name",
                "marker": {"color": COLOURS[k % len(COLOURS)]},
            }
        )
    order = [_wrapped(TITLES[name]) for name in names]
    layout = {
        "xaxis": {
            "categoryorder": "array",
            "categoryarray": order,
            "tickangle": 0,
            "tickfont": {"size": 10},
        },
        "yaxis": titled("Utilisation, %", range=[0, top]),
        "showlegend": True,
        "shapes": [{**_LIMIT_LINE, "xref": "paper", "x0": 0, "x1": 1, "y0": 100, "y1": 100}],
    }
    doc.figure(traces, layout, "Each check's value over its limit, in its worst case.", height=380)


def _wrapped(title: str) -> str:
    return "<br>".join(textwrap.wrap(title, 11))


def _by_disk(result: Assessment, winding: Winding) -> tuple[Array, list[str]]:
    """Each disk's highest utilisation in per cent, and its check; NaN if none was made."""
    made: list[Check] = [
        check
        for check in result.checks
        if check.winding == winding.name and check.status != "not checked" and check.is_by_disk
    ]
    if not made:
        return np.full(winding.disks, np.nan), ["not checked"] * winding.disks
    used = np.array([check.utilisations for check in made])
    return 100 * used.max(axis=0), [made[k].title for k in used.argmax(axis=0)]


def _end_block(result: Assessment, winding: Winding) -> tuple[float, str]:
    """The same for the checks of the winding's ends."""
    made = [
        check
        for check in result.checks
        if check.winding == winding.name
        and check.status != "not checked"
        and check.name in _AT_ENDS
    ]
    worst = max(made, key=lambda check: check.utilisation, default=None)
    return (100 * worst.utilisation, worst.title) if worst else (np.nan, "not checked")


def _blocks(
    winding: Winding, centres_m: Array, heights_m: Array, used: Array, labels: list[str]
) -> dict[str, Any]:
    """Rectangles across a winding, coloured by utilisation."""
    known = np.isfinite(used).all()
    colours = {"color": used, "coloraxis": "coloraxis"} if known else {"color": "#c9ced6"}
    return {
        "type": "bar",
        "orientation": "h",
        "base": winding.inner_radius_m * 1e3,
        "x": np.full(len(used), winding.outer_radius_m - winding.inner_radius_m) * 1e3,
        "y": centres_m * 1e3,
        "width": heights_m * 1e3,
        "marker": {"line": {"width": 0}, **colours},
        "hovertext": [
            f"{plain(winding.name)} {label}" + (f" {value:.0f} %" if known else "")
            for label, value in zip(labels, used, strict=True)
        ],
        "hoverinfo": "text",
    }


def add_map(doc: Document, result: Assessment) -> None:
    """The window's section, with every disk and end ring coloured."""
    core, traces, labels = result.design.core, [], []
    limb, window = wall_radii_m(result.design)[0] * 1e3, core.window_height_m * 500
    ring_m = 0.016 * core.window_height_m
    for winding in result.design.windings:
        used, titles = _by_disk(result, winding)
        heights = np.subtract(winding.disk_top_m, winding.disk_bottom_m)
        hover = [f"disk {k + 1}: {title}" for k, title in enumerate(titles)]
        traces.append(_blocks(winding, winding.disk_centre_m, heights, used, hover))
        ends = np.array([winding.disk_top_m[0] + ring_m, winding.disk_bottom_m[-1] - ring_m])
        value, title = _end_block(result, winding)
        hover = [f"ends: {title}"] * 2
        traces.append(_blocks(winding, ends, np.full(2, ring_m), np.full(2, value), hover))
        place = {"x": winding.mean_radius_m * 1e3, "y": winding.disk_centre_m.mean() * 1e3}
        labels.append({"text": plain(winding.name), "showarrow": False, "bgcolor": "#fff", **place})
    reach = max(w.outer_radius_m for w in result.design.windings) * 1e3
    left, right = limb - 0.08 * (reach - limb), reach + 0.05 * (reach - limb)
    steel = [(left, limb, -window, window)]
    steel += [(left, right, side * window, side * window * 1.06) for side in (1, -1)]
    style = {"type": "rect", "fillcolor": "#8d96a3", "line": {"width": 0}, "layer": "below"}
    layout = {
        "barmode": "overlay",
        "showlegend": False,
        "xaxis": titled("Radius, mm", range=[left, right], showgrid=False),
        "yaxis": titled("Height, mm", range=[-1.06 * window, 1.06 * window], showgrid=False),
        "coloraxis": {
            "colorscale": _SCALE,
            "cmin": 0,
            "cmax": _TOP_PCT,
            "colorbar": titled("%", thickness=14),
        },
        "shapes": [style | dict(zip(("x0", "x1", "y0", "y1"), box, strict=True)) for box in steel],
        "annotations": labels,
    }
    caption = "The highest utilisation of each disk and end. Red is over, and grey not checked."
    doc.figure(traces, layout, caption, height=560, half=True)


def add_profile(doc: Document, result: Assessment) -> None:
    traces = []
    for k, winding in enumerate(result.design.windings):
        used, titles = _by_disk(result, winding)
        traces.append(
            {
                "x": used,
                "y": winding.disk_centre_m * 1e3,
                "mode": "lines",
                "name": plain(winding.name),
                "hovertext": [f"disk {n + 1}: {title}" for n, title in enumerate(titles)],
                "line": {"color": COLOURS[k % len(COLOURS)], "width": 1.6},
            }
        )
    window = result.design.core.window_height_m * 530
    layout = {
        "xaxis": titled("Utilisation, %", range=[0, max(110, 106 * result.governing.utilisation)]),
        "yaxis": titled("Height, mm", range=[-window, window]),
        "shapes": [{**_LIMIT_LINE, "yref": "paper", "x0": 100, "x1": 100, "y0": 0, "y1": 1}],
    }
    caption = "The highest utilisation along each winding."
    doc.figure(traces, layout, caption, height=560, half=True)


def add_vibration(doc: Document, vibration: Vibration) -> None:
    """The force in the spring where it changes most."""
    run, name = vibration.worst, vibration.winding.name
    clamping = vibration.winding.supports.clamping_force_n or 0.0
    spring = int(np.abs(run.dynamic_n).max(axis=0).argmax())
    lines = {"Applied slowly": ("#9aa3af", run.static_n), "Vibrating": (COLOURS[0], run.dynamic_n)}
    traces = [
        {
            "x": run.times_s * 1e3,
            "y": (clamping + vibration.allowance * force[:, spring]) / 1e3,
            "mode": "lines",
            "name": label,
            "line": {"color": colour, "width": 1.4},
        }
        for label, (colour, force) in lines.items()
    ]
    where = f"under disk {spring}" if spring else "above disk 1"
    caption = f"{name}, {where}: {run.case.describe()}. Below zero a gap would open."
    layout = {"xaxis": titled("Time, ms"), "yaxis": titled("Compression, kN")}
    doc.figure(traces, layout, caption, height=260, half=True)
