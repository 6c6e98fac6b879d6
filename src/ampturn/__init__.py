"""An open electromagnetic twin of power transformers."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Each name is imported on first use, so that the command starts without NumPy.
_HOMES = {
    "AmpturnError": "errors",
    "ConvergenceError": "errors",
    "Fault": "circuit.fault",
    "Inrush": "studies.inrush",
    "InputError": "errors",
    "Monitor": "studies.monitor",
    "OutsideDomainWarning": "errors",
    "Solver": "fem.solver",
    "assess": "studies.assess",
    "build_twin": "twin",
    "load_design": "design",
    "load_surrogate": "surrogate",
    "load_twin": "twin",
    "read_record": "records.reading",
    "run_fault": "studies.fault",
    "run_inrush": "studies.inrush",
    "run_losses": "studies.losses",
    "run_replay": "studies.replay",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ampturn' has no attribute {name!r}")
    return getattr(import_module(f"ampturn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
