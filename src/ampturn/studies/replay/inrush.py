"""The loads of a recorded inrush, for a unit that has no twin of it."""

from functools import cache

import numpy as np

from ampturn.design import Design
from ampturn.fem.models import WITH_RETURN
from ampturn.loads.case import Case
from ampturn.loads.envelope import Envelope
from ampturn.loads.picking import crests
from ampturn.mechanics.fatigue import CurveChoice
from ampturn.records.cases import Flow
from ampturn.records.events import Event
from ampturn.results import Array
from ampturn.studies.unit import rough_solver


class InrushModels:
    def __init__(self, design: Design, asked: str, curve: CurveChoice) -> None:
        self._curve, self._rough = curve, cache(rough_solver)
        self.model = WITH_RETURN.name

    def loads(self, design: Design, event: Event, flow: Flow) -> tuple[Envelope, Envelope, Array]:
        rows = crests(design, flow.coil_currents_a)
        currents_a = flow.coil_currents_a[rows]
        by_cut = self._rough(design).loads_by_cut(currents_a)
        envelope, case = Envelope(design), Case(design, "inrush", self.model)
        envelope.add_loads(design, currents_a, by_cut, lambda k: case.at(event.time_of(rows[k])))
        envelope.add_currents(currents_a, lambda k: case.at(event.time_of(rows[k])))
        return envelope, envelope, np.zeros(len(design.layout.disk_coil))
