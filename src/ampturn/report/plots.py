"""What the figures of every document share."""

from html import escape
from typing import Any

COLOURS = ("#1f5fa8", "#d1541f", "#1d7a46", "#8a4fb0", "#b7791f", "#12909b", "#b03a72", "#5b6675")
PHASE_DASHES = ("solid", "dash", "dot")

_AXIS = {"gridcolor": "#e8ebef", "zerolinecolor": "#aab2bd", "automargin": True}
TEMPLATE = {
    "layout": {
        "colorway": COLOURS,
        "font": {"family": "system-ui, Helvetica, Arial, sans-serif", "color": "#1c2430"},
        "margin": {"l": 60, "r": 20, "t": 30, "b": 45},
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
    }
}


def plain(text: object) -> str:
    """A user's text for use inside a figure, where Plotly would read tags."""
    return escape(str(text), quote=False)


def titled(text: str, **more: Any) -> dict[str, Any]:
    """An axis or a colour bar with a title."""
    return {"title": {"text": text}, **more}
