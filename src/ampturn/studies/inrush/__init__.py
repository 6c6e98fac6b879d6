"""An energisation: from the closing's description to the waveforms and the peak loads."""

from ampturn.studies.inrush.study import Inrush, InrushResult, inrush_model, run_inrush

__all__ = ["Inrush", "InrushResult", "inrush_model", "run_inrush"]
