"""Reads FLD12's input: a title, then lines of numbers in fields of ten columns."""

import math
import re
from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace
from itertools import pairwise

from ampturn.design.keys import MAX_DISKS, MAX_WINDINGS
from ampturn.errors import InputError
from ampturn.files.cells import to_number

_FIELD = re.compile(r"[^,]{0,9},|[^,]{1,10}")
"""Fortran's rule: ten columns, or fewer and a comma."""
_FOIL_MM = 100


@dataclass(frozen=True)
class Segment:
    bottom: float
    top: float
    turns: float
    """Summed over the parallel groups."""
    active_turns: float
    strands: float
    across: float
    strand_width: float
    strand_height: float


@dataclass(frozen=True)
class Layer:
    number: int
    inner_radius: float
    build: float
    terminal: int
    groups: int
    direction: int
    is_aluminium: bool
    spacers: int
    spacer_width: float
    segments: tuple[Segment, ...]
    is_foil: bool

    @property
    def name(self) -> str:
        return f"L{self.number}"

    @property
    def active_turns(self) -> float:
        """In series."""
        return sum(segment.active_turns for segment in self.segments) / self.groups


@dataclass(frozen=True)
class Terminal:
    number: int
    connection: int
    mva: float
    kv: float


@dataclass(frozen=True)
class Deck:
    """Lengths are in `unit`. Heights count from the lower yoke, and cover the whole window."""

    source: str
    title: str
    unit: str
    phases: int
    frequency_hz: float
    limbs: int
    window_height: float
    core_diameter: float
    tank_clearance: float
    system_gva: float
    impedance_pu: float
    peak_factor: float
    """Over the symmetrical peak."""
    displacement: float
    is_mirrored: bool
    """Whether the file held half of the window."""
    terminals: tuple[Terminal, ...]
    layers: tuple[Layer, ...]


def read_deck(text: str, source: str) -> Deck:
    lines = _Lines(text, source)
    unit, phases, hertz, limbs, share, lower, upper, diameter = lines.take(8, "the core's data")
    lines.require(unit in (1, 2), "the unit of length must be 1 for mm or 2 for inches")
    lines.require((phases, limbs) in ((3, 3), (1, 1), (1, 2)), _LIMBS)
    lines.require(share in (0.5, 1), "the share of the window must be 1 or 0.5")
    lines.require(min(hertz, upper - lower, diameter) > 0, "frequency and sizes must be above 0")
    tank, shield, gva, impedance, peak, terminals, layers = lines.take(7, "the tank's data")
    lines.require(not shield, _SHIELD)
    for count in (terminals, layers):
        lines.require(
            count in range(1, MAX_WINDINGS + 1), f"give 1 to {MAX_WINDINGS} terminals and layers"
        )
    code, displacement, *_ = lines.take(7, "the displacement", least=1)

    listed = tuple(_terminal(lines) for _ in range(int(terminals)))
    numbers = [terminal.number for terminal in listed]
    lines.require(len(set(numbers)) == len(numbers), "each terminal needs its own number")
    headed = [_layer(lines, numbers) for _ in range(int(layers))]
    foil_height = _FOIL_MM / (1 if unit == 1 else 25.4)
    whole, done = [], 0
    for layer, last in headed:
        lines.require(
            done < last <= MAX_DISKS, f"the last segment of layer {layer.number} is {last}"
        )
        segments = tuple(_segment(lines, lower) for _ in range(done, last))
        is_foil = max(segment.strand_height for segment in segments) >= foil_height
        whole.append(replace(layer, segments=segments, is_foil=is_foil))
        done = last
    lines.finish()

    return Deck(
        source=source,
        title=lines.title,
        unit="mm" if unit == 1 else "in",
        phases=int(phases),
        frequency_hz=hertz,
        limbs=int(limbs),
        window_height=(upper - lower) / share,
        core_diameter=diameter,
        tank_clearance=tank,
        system_gva=gva,
        impedance_pu=impedance,
        peak_factor=peak,
        displacement=abs(displacement) if code else 0.0,
        is_mirrored=share < 1,
        terminals=listed,
        layers=tuple(
            map(_cut_between_groups, _mirrored(whole, upper - lower) if share < 1 else whole)
        ),
    )


_LIMBS = "three phases take 3 wound limbs, and one phase 1 or 2; no other core can be modelled"
_SHIELD = (
    "a copper or aluminium tank shield cannot be modelled. It lowers the impedance a little: set "
    "it to 0 to import a plain steel wall, and assess with the measured impedance"
)


class _Lines:
    """The lines of numbers in turn. All that stands above the first is the title."""

    def __init__(self, text: str, source: str) -> None:
        self._source, self._number = source, 0
        numbered = enumerate(text.replace("\x1a", "").splitlines(), 1)  # DOS ends a file with ^Z
        filled = [(number, line.rstrip()) for number, line in numbered if line.strip(" \t,;")]
        first = next((k for k, (_, line) in enumerate(filled) if _numbers(line, 8, 8)), None)
        if first is None:
            raise InputError(
                f"{source} is not an input file of FLD12: no line holds the eight numbers that "
                "follow its title (unit, phases, frequency, limbs, window and core)."
            )
        self.title = " ".join(filled[0][1].strip(" \t,;").split()) if first else ""
        body = filled[first:]
        # An empty line of the displacement is all zeros, unless the file has others for spacing.
        gaps = [k for k, (a, b) in enumerate(pairwise(body)) if b[0] > a[0] + 1]
        if gaps == [1] and not _numbers(body[2][1], 7, 5):
            body.insert(2, (body[1][0] + 1, "0"))
        self._rest: Iterator[tuple[int, str]] = iter(body)

    def take(self, count: int, what: str, least: int | None = None) -> list[float]:
        """Fields past the `least` may be left off, and are then 0."""
        self._number, line = next(self._rest, (self._number, ""))
        self.require(bool(line), f"the file ends here, but {what} must follow")
        values = _numbers(line, count, least or count)
        self.require(bool(values), f"{what} must be {count} numbers, not {line.strip()[:80]!r}")
        return values

    def require(self, holds: bool, rule: str) -> None:
        if not holds:
            raise InputError(f"{self._source}: line {self._number}: {rule}.")

    def finish(self) -> None:
        for number, line in self._rest:
            self._number = number
            rule = (
                "more numbers follow the last segment. Check the counts, and give one design a file"
            )
            self.require(not _numbers(line, 8, 4), rule)


def _numbers(line: str, count: int, least: int) -> list[float]:
    """A line's numbers, by the first way of splitting it that gives enough; else none."""
    spaced = re.split(r"\s*[;\t]\s*|\s+", line.strip(" \t;"))
    ways = [
        [to_number(cell, ".") if "," not in cell else math.nan for cell in spaced],
        [to_number(cell, ",") if "." not in cell else math.nan for cell in spaced],
        [to_number(cell or "0", ".") for cell in re.split(r"\s*,\s*|\s+", line.strip(" ,"))],
    ]
    # A blank field is 0, so a short line is first read by its columns.
    in_columns = [to_number(cell.strip(" ,") or "0", ".") for cell in _FIELD.findall(line)]
    tries = [*((way, count) for way in ways), *((way, least) for way in (in_columns, *ways))]
    for way, enough in tries:
        values = way[: next((k for k, v in enumerate(way) if not math.isfinite(v)), None)]
        is_cut_short = len(values) < min(len(way), count)  # Only a remark may follow the numbers.
        if len(values) >= enough and not is_cut_short and not any(values[count:]):
            return (values + [0.0] * count)[:count]
    return []


def _terminal(lines: _Lines) -> Terminal:
    number, connection, mva, kv = lines.take(4, "a terminal")
    lines.require(connection in range(1, 11), "a terminal's connection must be from 1 to 10")
    lines.require(kv > 0 and number in range(1, 100), "a terminal needs a number and a voltage")
    return Terminal(int(number), int(connection), abs(mva), kv)


def _layer(lines: _Lines, terminals: list[int]) -> tuple[Layer, int]:
    """Without its segments, and the number of the last."""
    number, last, radius, build = lines.take(4, "a layer's first line")
    lines.require(min(number, radius, build) > 0, "a layer's number and sizes must be above 0")
    terminal, groups, direction, metal, spacers, width = lines.take(6, "a layer's second line", 4)
    lines.require(terminal in terminals, f"there is no terminal {terminal:g}")
    lines.require(groups in range(1, 13), "a layer takes 1 to 12 parallel groups")
    lines.require(direction in (-1, 0, 1), "the current's direction must be 1 or -1")
    lines.require(metal in (1, 2), "the metal must be 1 for copper or 2 for aluminium")
    whole = int(terminal), int(groups), int(direction), metal == 2, int(spacers)
    return Layer(int(number), radius, build, *whole, width, (), False), int(last)


def _segment(lines: _Lines, lower: float) -> Segment:
    _, bottom, top, turns, active = lines.take(5, "a segment's first line", 4)
    lines.require(top > bottom >= lower, "a segment must rise from within the window")
    lines.require(0 <= active <= turns, "the active turns must be from 0 to the turns")
    strands = lines.take(4, "a segment's second line")
    lines.require(min(strands) > 0 or not turns, "the strands' counts and sizes must be above 0")
    return Segment(bottom - lower, top - lower, turns, active, *strands)


def _mirrored(layers: list[Layer], half_height: float) -> list[Layer]:
    """The plane of symmetry is the boundary that the windings come nearer to."""
    segments = [segment for layer in layers for segment in layer.segments]
    is_upper_half = min(s.bottom for s in segments) < half_height - max(s.top for s in segments)

    def whole(layer: Layer) -> Layer:
        own = [_flipped(s, half_height) if is_upper_half else s for s in layer.segments]
        lower = sorted(own, key=lambda segment: segment.bottom)
        upper = [_flipped(segment, 2 * half_height) for segment in reversed(lower)]
        if layer.is_foil:  # One sheet runs through the plane, with each of its turns once.
            sheet = replace(lower[0], top=upper[-1].top)
            sheet = replace(sheet, strand_height=sheet.top - sheet.bottom)
            turns = {
                key: getattr(sheet, key) * 2 / layer.groups for key in ("turns", "active_turns")
            }
            return replace(layer, segments=(replace(sheet, **turns),), groups=1)
        return replace(layer, segments=(*lower, *upper))

    return list(map(whole, layers))


def _cut_between_groups(layer: Layer) -> Layer:
    """With a segment cut in two wherever parallel groups meet inside it."""
    per_group = sum(segment.turns for segment in layer.segments) / layer.groups
    if layer.groups == 1 or layer.is_foil or not per_group:
        return layer
    parts, below = [], 0.0
    for whole in sorted(layer.segments, key=lambda segment: segment.bottom):
        meets = [(k * per_group - below) / (whole.turns or 1e-9) for k in range(1, layer.groups)]
        height, below = whole.top - whole.bottom, below + whole.turns
        for start, end in pairwise([0, *(at for at in meets if 1e-6 < at < 1 - 1e-6), 1]):
            ends = whole.bottom + start * height, whole.bottom + end * height
            turns = (end - start) * whole.turns, (end - start) * whole.active_turns
            parts.append(Segment(*ends, *turns, *astuple(whole)[4:]))
    return replace(layer, segments=tuple(parts))


def _flipped(segment: Segment, height: float) -> Segment:
    return replace(segment, bottom=height - segment.top, top=height - segment.bottom)
