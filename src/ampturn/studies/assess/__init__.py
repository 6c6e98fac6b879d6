"""The short-circuit withstand of a unit: every case, every check, and one verdict."""

from ampturn.studies.assess.result import Assessment
from ampturn.studies.assess.study import assess

__all__ = ["Assessment", "assess"]
