"""The load loss of the windings, disk by disk."""

from ampturn.studies.losses.study import Losses, run_losses

__all__ = ["Losses", "run_losses"]
