"""One energisation, and what follows from it."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from ampturn.circuit.energisation import Closing, Run, Supply, Waveforms, check_run, energise
from ampturn.circuit.energisation_search import surveyed_closing, worst_closing
from ampturn.circuit.fault import Fault
from ampturn.design import Design
from ampturn.design.parts import Tap, taps_text
from ampturn.design.sharing import with_even_shares
from ampturn.errors import InputError, OutsideDomainWarning
from ampturn.fem.models import MODELS, SOLID, WITH_RETURN, Model
from ampturn.fem.problem import FieldBasis
from ampturn.fem.solver import Solver
from ampturn.loads.case import Case
from ampturn.loads.envelope import Envelope
from ampturn.loads.evaluator import gather
from ampturn.results import Array
from ampturn.studies.fault import FaultResult, run_terminal_fault
from ampturn.studies.inrush.closing import Advice, ClosingMap, advise, closing_map
from ampturn.studies.inrush.notes import assumptions
from ampturn.studies.taps import inrush_taps
from ampturn.studies.unit import Unit, checked_design, design_of, open_unit, rough_solver, twin_for
from ampturn.threads import one_thread
from ampturn.twin import Twin
from ampturn.twin.build import has_inrush_twin
from ampturn.twin.cache import cached_twin
from ampturn.twin.inrush.stepping import Stepper

_HARMONIC_SAMPLES = 128


@dataclass(frozen=True)
class Inrush:
    """What is closed, and when. An angle or a residual flux left as None takes its worst value."""

    side: str
    angle_deg: float | None = None
    """Phase A's source, to neutral, is V·sin(ωt + angle)."""
    residual_flux_pu: float | Sequence[float] | None = None
    """Per unit of the rated peak flux linkage: one value, or one for each of three limbs."""
    cycles: float = 10
    pole_delays_s: Sequence[float] | None = None
    voltage_pu: float = 1.0
    r_ohm: float = 0.0
    x_ohm: float = 0.0
    """Of the source, in each line."""
    load_ohm: Mapping[str, float] = field(default_factory=dict)
    """By terminal: a resistor from each line to earth. The other terminals are open."""


@dataclass(frozen=True, eq=False)
class InrushResult:
    """A run and its peaks. `twin` is None if the solver alone was needed."""

    case: Inrush
    closing: Closing
    twin: Twin | None
    stepper: Stepper
    run: Run
    waveforms: Waveforms
    peaks: Envelope
    other_taps: list[Tap]
    """Those whose first peaks are in `peaks` too."""

    @property
    def design(self) -> Design:
        return self.run.supply.design

    @property
    def title(self) -> str:
        return f"Energisation of {self.run.supply.side}"

    @property
    def assumptions(self) -> list[str]:
        given = self.case.angle_deg is not None, self.case.residual_flux_pu is not None
        notes = assumptions(self.run.supply, self.closing, self.stepper, *given)
        if self.other_taps:
            notes.append(
                "This tap draws the most current. The peaks also cover the first cycle at the taps "
                f"{taps_text(self.other_taps)}, in the {WITH_RETURN.name} model."
            )
        return notes

    @cached_property
    def advice(self) -> Advice | None:
        """When to close each pole for this residual flux. It needs a twin."""
        if self.twin is None:
            return None
        return advise(self.twin, self.run.supply, self.closing.residual_flux_pu)

    def closing_map(self) -> ClosingMap | None:
        """The first peaks over closing angle and residual flux. It needs a twin."""
        if self.twin is None:
            return None
        return closing_map(self.twin, self.run.supply, self.closing.pole_delays_s)

    def harmonics(self, orders: int = 5) -> tuple[Array, Array]:
        """The line currents' harmonics in a one-cycle window, as a relay sees them.

        Gives the times at which the windows end, and peak amperes as (windows, phases, 1 + orders),
        with the mean first. A run shorter than a cycle has none.
        """
        run, count = self.waveforms, _HARMONIC_SAMPLES
        times = np.arange(0, self.run.end_s * (1 + 1e-9), 1 / count / self.design.frequency_hz)
        lines = np.array([np.interp(times, run.time_s, line) for line in run.line_currents_a.T])
        ends = np.arange(count, len(times), count // 8)
        spectrum = np.abs(np.fft.rfft(lines[:, ends[:, None] - np.arange(count)])) * 2 / count
        spectrum[..., 0] /= 2
        return times[ends], spectrum[..., : orders + 1].transpose(1, 0, 2)

    def frames(self, per_cycle: int, cycles: float) -> Waveforms:
        """The samples nearest to equal intervals in the first `cycles`, and that of the peak."""
        run, step = self.waveforms, 1 / per_cycle / self.design.frequency_hz
        wanted = np.arange(0, min(self.run.end_s + step / 2, cycles * per_cycle * step), step)
        rows = np.interp(wanted, run.time_s, np.arange(len(run.time_s))).round().astype(int)
        return run.rows(np.union1d(rows, [self.peak_sample]))

    @property
    def peak_sample(self) -> int:
        """When the energised winding's current is largest."""
        return int(self._leg_sizes_a.argmax())

    @property
    def peak_current_a(self) -> float:
        """In the energised winding."""
        return float(self._leg_sizes_a.max())

    @property
    def _leg_sizes_a(self) -> Array:
        return np.abs(self.run.supply.leg_currents_a(self.waveforms.coil_currents_a)).max(axis=1)

    @property
    def basis(self) -> FieldBasis:
        """Of the coefficients that `stepper.field` gives."""
        return self.twin.basis if self.twin else self.stepper.solver.discretisation.basis

    def short_circuit(self) -> FaultResult | None:
        """A bolted fault on the highest of the other sides, fed through the energised one."""
        side = self.run.supply.side
        others = [t for t in self.design.terminals if t.name != side and not t.buried]
        if not others:
            return None
        fault = Fault(max(others, key=lambda t: t.voltage_v).name, cycles=2, fed_from=(side,))
        return run_terminal_fault(self.design, fault, tap=self.design.tap)

    def to_json(self) -> dict[str, Any]:
        supply, run, closing = self.run.supply, self.waveforms, self.closing
        first = self.harmonics(2)[1][:1]
        second = 100 * first[..., 2] / np.maximum(first[..., 1], np.finfo(float).tiny)
        return {
            "design": self.design.name,
            "model": self.stepper.solver.model,
            "direct": self.stepper.regime is None,
            "tap": self.design.tap,
            "side": supply.side,
            "angle_deg": closing.angle_deg,
            "residual_flux_pu": list(closing.residual_flux_pu),
            "pole_delays_s": list(supply.pole_delays(closing.pole_delays_s)),
            "cycles": self.case.cycles,
            "windings": self.peaks.windings(),
            "peak_current_pu": self.peak_current_a / supply.rated_current_a,
            "peak_line_currents_a": np.abs(run.line_currents_a).max(axis=0).tolist(),
            "first_cycle_second_harmonic_pct": second.ravel().tolist(),
            "best_closing": self.advice and self.advice.to_json(),
            "assumptions": self.assumptions,
            "twin": self.twin.accuracy[-1:] if self.twin and self.stepper.regime else [],
            "samples": self.peaks.samples,
            "solved_samples": self.peaks.solved_samples,
        }


@one_thread()
def run_inrush(
    unit: Unit,
    case: Inrush,
    *,
    model: str | None = None,
    direct: bool = False,
    tap: Tap | None = None,
    refinement: float = 1.0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> InrushResult:
    """The waveforms and loads of `case`, on the `3d` model unless told otherwise.

    With `direct`, the solver takes every step; a twin is then built only to find the worst closing.
    So it is for a unit that has no twin of inrush, whose closing is found in 2D.
    """
    opened = open_unit(unit)
    tap, *other_taps = _taps(opened, case.side, tap)
    design = checked_design(opened).at_tap(tap)
    supply = Supply(design, case.side, case.voltage_pu, case.r_ohm, case.x_ohm, case.load_ohm)
    delays = supply.pole_delays(case.pole_delays_s)
    residual = (
        None if case.residual_flux_pu is None else supply.residual_flux(case.residual_flux_pu)
    )
    check_run(supply, case.angle_deg or 0, delays, case.cycles)
    traits = inrush_model(opened, supply.side, model)
    model, supply = traits.name, supply.on_independent_limbs(traits.independent_limbs)
    if isinstance(opened, Twin) and opened.model == model and refinement == 1:
        refinement = opened.solver.refinement

    is_given = case.angle_deg is not None and residual is not None
    if (direct and is_given) or not has_inrush_twin(design):
        twin, direct = None, True
        closing = _closing_without_twin(supply, case.angle_deg, residual, delays)
        stepper = Stepper(Solver(design, model, refinement=refinement))
    else:
        twin = twin_for(
            opened,
            model,
            energised=supply.side,
            tap=design.tap,
            refinement=refinement,
            workers=workers,
            scheduler=scheduler,
        )
        closing = worst_closing(twin.inrush, supply, case.angle_deg, residual, delays)
        stepper = Stepper(twin.solver, None if direct else twin.inrush)

    run = energise(stepper, supply, closing, case.cycles)
    # The peaks are found exactly; the other samples only draw the curves.
    waveforms = run.waveforms(24 if direct else round(np.clip(2000 / case.cycles, 48, 200)))
    peaks = peaks_of(stepper, supply, closing, waveforms)
    if twin and not direct and peaks.solved_samples:
        warnings.warn(
            f"{peaks.solved_samples} of {peaks.samples} samples lay outside the twin's domain, so "
            f"the solver answered them. It covers {twin.inrush.domain}.",
            OutsideDomainWarning,
            stacklevel=2,
        )
    first_cycle = min(case.cycles, 1 + max(delays) * design.frequency_hz)
    for other in (rough_stepper(design, tap) for tap in other_taps):
        fed = other.supplied(replace(supply, design=other.solver.design))
        peaks.include(first_peaks(other, fed, closing, first_cycle))
    return InrushResult(case, closing, twin, stepper, run, waveforms, peaks, other_taps)


def _closing_without_twin(
    supply: Supply,
    angle_deg: float | None,
    residual: Sequence[float] | None,
    delays: Sequence[float],
) -> Closing:
    """The worst one hardly depends on how parallel paths share, so they are taken to be even.

    That fails where another side's delta faces only some of them.
    """
    if angle_deg is not None and residual is not None:
        return Closing(angle_deg, tuple(residual), tuple(delays))
    design = supply.design
    stacked = {name for c in design.layout.columns if len(c.names) > 1 for name in c.names}
    deltas = [t for t in design.terminals if t.connection == "delta" and t.name != supply.side]
    if not any(stacked.intersection(t.windings) for t in deltas):
        design = with_even_shares(design)
    fed = replace(supply, design=design).on_independent_limbs(True)
    if not has_inrush_twin(design):
        stepper = rough_stepper(design, design.tap)
        return surveyed_closing(stepper, fed, angle_deg, residual, delays)
    twin = cached_twin(design, WITH_RETURN.name, energised=supply.side)
    return worst_closing(twin.inrush, fed, angle_deg, residual, delays)


def inrush_model(unit: Design | Twin, side: str, asked: str | None) -> Model:
    """The field model for an inrush: the one asked for, or else a saved twin's, or else `3d`.

    Where the solver must take every step, 3D would take many minutes, so 2D is the default.
    """
    if asked is None:
        if isinstance(unit, Twin) and unit.energised == unit.design.terminal(side).name:
            return MODELS[unit.solver.traits.for_inrush or SOLID.name]
        design = design_of(unit)
        return SOLID if has_inrush_twin(design) and SOLID.can_draw(design) else WITH_RETURN
    if asked not in MODELS:
        raise InputError(f"There is no inrush model {asked!r}. Use 3d or axisymmetric.")
    if (model := MODELS[asked].for_inrush) is None:
        raise InputError(
            f"A {asked} model has the wrong air-core inductance, so it cannot give inrush "
            "currents. Use 3d or axisymmetric."
        )
    return MODELS[model]


def peaks_of(stepper: Stepper, supply: Supply, closing: Closing, run: Waveforms) -> Envelope:
    """Of every sample of a run. Its loads follow from its flux, so the stepper gives them."""
    design, peaks = supply.design, Envelope(supply.design)
    case = Case(design, "inrush", stepper.solver.model, supply.side, angle_deg=closing.angle_deg)

    def case_of(row: int) -> Case:
        return case.at(run.time_s[row])

    every = np.arange(len(run.time_s))
    gather(
        peaks,
        design,
        run.coil_currents_a,
        every,
        lambda rows: stepper.mean_loads(run.rows(rows))[:, None],
        case_of,
    )
    peaks.add_currents(run.coil_currents_a, case_of)
    peaks.samples = len(every)
    peaks.solved_samples = int(
        stepper.outside(run.coil_currents_a + run.holding_a, run.states).sum()
    )
    return peaks


def rough_stepper(design: Design, tap: Tap) -> Stepper:
    """It steps a first peak in about a second."""
    return Stepper(rough_solver(design.at_tap(tap)))


def first_peaks(stepper: Stepper, supply: Supply, closing: Closing, cycles: float) -> Envelope:
    """Of each coil's crests alone."""
    run = energise(stepper, supply, closing, cycles)
    times_s = run.crest_times_s()
    peaks = peaks_of(stepper, supply, closing, run.at(np.zeros(len(times_s), int), times_s))
    peaks.samples = peaks.solved_samples = 0  # They count a twin's misses, and these are none.
    return peaks


def _taps(unit: Design | Twin, side: str, asked: Tap | None) -> list[Tap]:
    """The one asked for; or that of a twin of this inrush, or of a design off its principal one."""
    design = unit.design if isinstance(unit, Twin) else unit
    if asked is not None:
        return [asked]
    is_chosen = design.tap or (
        isinstance(unit, Twin) and unit.energised == design.terminal(side).name
    )
    return [design.tap] if is_chosen else inrush_taps(design, side)
