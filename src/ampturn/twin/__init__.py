"""Sample the solver, fit, measure the error, save and load."""

from ampturn.twin.build import build_twin
from ampturn.twin.core import Twin, load_twin

__all__ = ["Twin", "build_twin", "load_twin"]
