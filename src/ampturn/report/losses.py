"""The document of the windings' losses."""

from ampturn.design.parts import tap_text
from ampturn.report.design import add_design
from ampturn.report.document import Document
from ampturn.report.plots import COLOURS, plain, titled
from ampturn.report.words import number
from ampturn.studies.losses.study import Losses, TapLosses

_COLUMNS = {
    "dc_loss_kw": "DC, kW",
    "eddy_axial_kw": "Eddy by the axial field, kW",
    "eddy_radial_kw": "By the radial field, kW",
    "idle_eddy_loss_kw": "In idle turns, kW",
    "worst_disk": "Worst disk",
    "hot_spot_q": "Hot-spot factor Q",
}


def losses_document(result: Losses) -> Document:
    design = result.shown.design
    at_tap = f", tap {tap_text(design.tap)}" if design.taps else ""
    doc = Document(design.name, f"Load loss of the windings{at_tap}")
    if result.missing:
        names = ", ".join(result.missing)
        doc.banner(f"The loss is higher: the eddy loss of {names} needs the strands' size.", "warn")
    wall = "the tank" if design.tank_clearance_m else "the outer wall"
    limb_t, tank_t = result.loading.wall_field_t()
    doc.cards(
        [
            ("Load loss", f"{number(result.shown.kw('total_w'))} kW", "without tank and clamps"),
            (f"Leakage field into {wall}", f"{number(tank_t * 1e3, 3)} mT", "peak"),
            ("Into the limb", f"{number(limb_t * 1e3, 3)} mT", "peak"),
        ]
    )
    _add_windings(doc, result.shown, "All phases, at rated current and 75 °C.")
    if design.has_loops:
        rows = [(name, round(size_a, 4)) for name, size_a in result.circulating_a.items() if size_a]
        doc.table(["Winding", "Circulating, A"], rows, "RMS, beyond a parallel path's even share.")
    doc.details(_add_profiles, result.shown)
    if result.with_harmonics:
        _add_harmonics(doc, result, result.with_harmonics)
    if design.taps:
        doc.heading("At each tap")
        parts = ("total_w", "dc_w", "eddy_w", "idle_w")
        by_tap = [(tap_text(each.design.tap), *map(each.kw, parts)) for each in result.by_tap]
        doc.table(["Tap", "Load loss, kW", "DC, kW", "Eddy, kW", "In idle turns, kW"], by_tap)
    doc.bullets(result.assumptions, "Assumptions")
    doc.details(add_design, design)
    return doc


def _add_windings(doc: Document, losses: TapLosses, caption: str) -> None:
    windings = losses.to_json()["windings"]
    rows = [[name, *(own[key] for key in _COLUMNS)] for name, own in windings.items()]
    doc.table(["Winding", *_COLUMNS.values()], rows, caption)


def _add_harmonics(doc: Document, result: Losses, distorted: TapLosses) -> None:
    spectrum = ", ".join(f"{100 * share:g} % of order {k}" for k, share in result.harmonics.items())
    rise = distorted.kw("total_w") / result.shown.kw("total_w")
    doc.heading("With harmonics")
    doc.text(
        f"With {spectrum}, the loss is {number(distorted.kw('total_w'))} kW. It is back at the "
        f"rated one when the load is {100 / rise**0.5:.0f} % of that."
    )
    _add_windings(doc, distorted, "")


def _add_profiles(doc: Document, losses: TapLosses) -> None:
    doc.heading("Along the windings")
    for part, caption in (("total_w", "All the loss"), ("eddy_w", "The eddy loss")):
        traces = []
        for k, winding in enumerate(losses.design.windings):
            limbs = losses.design.phases * losses.design.limbs_per_phase
            mass_kg = limbs * winding.metal_volume_m3 * winding.conductor.metal.density_kg_m3
            per_kg = getattr(losses.disks[winding.name], part) / (mass_kg + 1e-30)
            style = {"name": plain(winding.name), "line": {"color": COLOURS[k % len(COLOURS)]}}
            traces.append({"x": per_kg, "y": winding.disk_centre_m * 1e3, "mode": "lines", **style})
        layout = {"xaxis": titled("Loss, W/kg", rangemode="tozero"), "yaxis": titled("Height, mm")}
        doc.figure(traces, layout, f"{caption} in each disk.", height=400, half=True)
