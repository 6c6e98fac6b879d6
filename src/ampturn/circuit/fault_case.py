"""What a short circuit is: where, of which type, when, and from which systems."""

import math
from dataclasses import dataclass, replace
from itertools import combinations
from numbers import Integral

from ampturn.circuit.standards import STANDARDS, standard_system_va
from ampturn.design.model import Design
from ampturn.errors import InputError, check_range
from ampturn.results import PHASES

_AUXILIARY_V = 1000
"""The upper end of low voltage."""
MAX_COMBINED_FEEDS = 7
"""More than this feed only singly and all together: their sets would run to hundreds."""
FAULT_TYPES = ("three-phase", "line-to-line", "line-to-earth", "double-line-to-earth")
"""Those on a terminal's lines, which a unit must withstand."""
INTERNAL_TYPES = ("turn-to-turn", "winding-to-earth")
"""Those inside a winding."""
MAX_CYCLES = 10_000
MAX_RECLOSURES = 8

_RANGES = {
    "r_ohm": (0, 1e9),
    "x_ohm": (0, 1e9),
    "loop_r_ohm": (0, 1e9),
    "loop_x_ohm": (1e-9, 1e9),
    "angle_deg": (-3600, 3600),
    "cycles": (1, MAX_CYCLES),
    "load_pu": (0, 3),
    "power_factor": (0, 1),
    "voltage_pu": (0.01, 2),
    "system_mva": (1e-3, math.inf),
    "system_x_over_r": (0.1, math.inf),
    "system_zero_ratio": (0.1, math.inf),
    "x_over_r": (0.1, 1000),
    "open_zero_ratio": (0.1, 1000),
    "impedance_factor": (0.5, 2),
    "turns": (0.01, 1e6),
    "turns_pct": (0.001, 100),
    "position_pct": (0, 100),
}
_SIZE_FIELDS = ("winding", "disks", "turns", "turns_pct")
_FOREIGN_FIELDS = {
    "turn-to-turn": ("loop_x_ohm", "x_over_r", "dead_times_s"),
    "winding-to-earth": ("loop_x_ohm", "x_over_r", "dead_times_s", *_SIZE_FIELDS),
} | dict.fromkeys(FAULT_TYPES, (*_SIZE_FIELDS, "position_pct", "load_on"))
"""Those that mean nothing to a type. They are refused, so that none seems to have taken effect."""
LEAST_POSITION_PCT = 0.01
"""An earth fault on the neutral itself bridges no turns, and so has no current to find."""
_MIDWAY_PCT = 50.0


@dataclass(frozen=True)
class Fault:
    """A short circuit on the lines of one terminal, or inside one of its windings.

    On the lines, each default is the worst realistic value.
    """

    side: str
    type: str = "three-phase"
    r_ohm: float = 0.0
    """Added to each line between the terminal and the fault. Inside a winding, the arc's."""
    x_ohm: float = 0.0
    loop_r_ohm: float | None = None
    """Per phase of the whole loop, seen from the fault, in place of the unit's own."""
    loop_x_ohm: float | None = None
    angle_deg: float | None = None
    """The side's phase A is V·sin(ωt + angle) to neutral, and the fault starts at t = 0."""
    phase: str = "A"
    """The line to earth, or the line that a two-line fault spares. In a three-phase fault at the
    worst angle, the limb with the highest peak. Inside a winding, the faulted limb."""
    cycles: float = 10
    """How long the fault lasts, each time."""
    dead_times_s: tuple[float, ...] = ()
    """The pause before each reclosure onto the fault."""
    load_pu: float = 0.0
    """Load on the side, as a share of the unit's rated current. It flows throughout."""
    power_factor: float = 1.0
    """Of the load, lagging."""
    voltage_pu: float = 1.0
    fed_from: tuple[str, ...] | None = None
    """Terminals that have a system behind them. Default: every other one that can; and for
    a fault inside a winding, the highest that can."""
    system_mva: float | None = None
    """Short-circuit power of every such system. Default: the design's, or else infinite."""
    system_x_over_r: float = math.inf
    system_zero_ratio: float = 1.0
    """The systems' zero- over positive-sequence impedance; infinite if they are not earthed."""
    x_over_r: float | None = None
    """Of the whole loop, whose impedance keeps its size. Default: from its parts."""
    open_zero_ratio: float = 3.0
    """Zero-sequence over short-circuit reactance of a three-limb unit in which no winding can
    balance a zero-sequence current."""
    impedance_factor: float = 1.0
    """The unit's impedances as measured, or at their least, over those of its field."""
    standard: str | None = None
    """Takes that standard's systems and peak factor where none is given."""
    winding: str | None = None
    """The side's winding that has the shorted turns. Default: that with the most turns."""
    disks: tuple[int, int] | None = None
    """The first and the last that are shorted, from 1 at the top; or that hold `turns`."""
    turns: float | None = None
    """How many are shorted. Default: those of `disks`, or else of one disk."""
    turns_pct: float | None = None
    """The same, as a share of the winding's."""
    position_pct: float | None = None
    """From the neutral: of an earth fault along the leg, by default 50; or of the middle of the
    shorted turns along their winding, by default where a differential relay sees least."""
    load_on: str | None = None
    """The terminal that delivers the load, with a fault inside a winding. Default: the side, or if
    that feeds, the highest that does not."""

    def __post_init__(self) -> None:
        spelled = str(self.type).lower().replace("_", "-").replace("ground", "earth")
        object.__setattr__(self, "type", spelled)
        object.__setattr__(self, "phase", str(self.phase).upper())
        object.__setattr__(self, "dead_times_s", tuple(self.dead_times_s))
        object.__setattr__(self, "standard", self.standard and str(self.standard).lower())
        standards = (("standard", STANDARDS),) if self.standard else ()
        types = (*FAULT_TYPES, *INTERNAL_TYPES)
        for name, options in (("type", types), ("phase", PHASES), *standards):
            if getattr(self, name) not in options:
                value = getattr(self, name)
                raise InputError(f"The fault's {name} is {value!r}. Use {', '.join(options)}.")
        for name, (low, high) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not low <= value <= high:
                rule = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
                raise InputError(f"The fault's {name} is {value:g}, but must be {rule}.")
        pauses = self.dead_times_s
        if len(pauses) > MAX_RECLOSURES or not all(0.05 <= pause <= 300 for pause in pauses):
            raise InputError(
                f"The dead times are {list(pauses)} s. Give at most {MAX_RECLOSURES}, "
                "each from 0.05 to 300 s."
            )
        if (self.loop_r_ohm is None) != (self.loop_x_ohm is None):
            raise InputError("Give the whole loop's resistance and reactance together.")
        others = self.r_ohm or self.x_ohm or self.system_mva or self.x_over_r
        if self.loop_x_ohm is not None and others:
            raise InputError(
                "The whole loop's R and X leave no room for an added or system impedance, or for "
                "an X/R. Give one or the other."
            )
        self._check_place()

    def _check_place(self) -> None:
        for name in _FOREIGN_FIELDS[self.type]:
            if getattr(self, name) not in (None, ()):
                raise InputError(f"A {self.type} fault takes no {name}. Leave it out.")
        for one, other in (("turns", "turns_pct"), ("disks", "position_pct")):
            if getattr(self, one) is not None and getattr(self, other) is not None:
                raise InputError(f"The fault has both {one} and {other}. Give one of them.")
        if self.disks is not None:
            disks = tuple(self.disks) if isinstance(self.disks, tuple | list) else ()
            are_whole = len(disks) == 2 and all(isinstance(disk, Integral) for disk in disks)
            if not (are_whole and 1 <= disks[0] <= disks[1]):
                raise InputError(
                    f"The fault's disks are {self.disks}. Give the first and the last, counted "
                    "from 1 at the top."
                )
            object.__setattr__(self, "disks", tuple(map(int, disks)))
        if self.to_earth and self.position_pct is not None:
            check_range(
                "An earth fault's position", self.position_pct, LEAST_POSITION_PCT, 100, "%"
            )

    @property
    def is_internal(self) -> bool:
        return self.type in INTERNAL_TYPES

    @property
    def to_earth(self) -> bool:
        return self.type.endswith("earth")

    def lines(self, phases: int) -> tuple[int, ...]:
        """The faulted lines, with 0 for A."""
        special = PHASES.index(self.phase)
        if phases == 1 or self.type == "three-phase":
            return tuple(range(phases))
        if self.type == "line-to-earth" or self.is_internal:
            return (special,)
        return tuple(line for line in range(3) if line != special)

    def system_va(self, design: Design, terminal: str) -> float:
        """Short-circuit power of the system behind a terminal."""
        own = design.terminal(terminal)
        given_va = self.system_mva * 1e6 if self.system_mva else own.system_va
        if given_va or not self.standard:
            return given_va or math.inf
        return standard_system_va(self.standard, design, own.voltage_v)

    def resolved(self, design: Design) -> Fault:
        """This fault with the design's own names for its terminals, and its feeds filled in."""
        side = design.terminal(self.side)
        if self.is_internal:
            return _resolved_inside(replace(self, side=side.name), design)
        if self.fed_from is None:
            feeds = possible_feeds(design, side.name)
            feeds = feeds or (side.name,) * (self.to_earth and is_fed_alone(design, side.name))
        else:
            feeds = tuple(dict.fromkeys(design.terminal(name).name for name in self.fed_from))
        for name in (side.name, *feeds):
            if design.terminal(name).buried:
                raise InputError(f"{name} is buried, so it has no lines. Use another terminal.")
        if not set(feeds) - {side.name} and may_earth_system(design, side.name):
            if not self.to_earth:
                raise InputError(
                    f"{design.name} only earths the system on {side.name}, so a {self.type} fault "
                    "there draws no current through it. Use the type line-to-earth."
                )
            return replace(self, side=side.name, fed_from=(side.name,), system_zero_ratio=math.inf)
        is_fed_by_own = feeds == (side.name,) and self.to_earth and side.earthed
        if not (set(feeds) - {side.name} or is_fed_by_own):
            raise InputError(
                f"No other terminal feeds a fault on {side.name}. Name one that does, or remove "
                "source = false from it in the design."
            )
        return replace(self, side=side.name, fed_from=feeds)


def _resolved_inside(fault: Fault, design: Design) -> Fault:
    side = design.terminal(fault.side)
    if fault.to_earth and design.phases == 1:
        raise InputError(
            f"{design.name} is a single-phase unit, whose design does not say which end of a "
            "winding is earthed. Short the turns from that end with the type turn-to-turn."
        )
    by_voltage = sorted((t for t in design.terminals if not t.buried), key=lambda t: -t.voltage_v)
    if fault.fed_from is not None:
        feeds = tuple(dict.fromkeys(design.terminal(name).name for name in fault.fed_from))
    elif fault.to_earth and not side.earthed and side.can_feed:
        feeds = (side.name,)  # Only its own system can close the loop through earth.
    else:
        feeds = tuple(t.name for t in by_voltage if t.can_feed)[:1]
    if not feeds:
        raise InputError(f"No terminal feeds the fault in {side.name}. Name one that does.")

    load_on = fault.load_on and design.terminal(fault.load_on).name
    if fault.load_pu and not load_on:
        unfed = [t.name for t in by_voltage if t.name not in feeds] or [by_voltage[-1].name]
        load_on = side.name if side.name in unfed else unfed[0]
    for name in filter(None, (*feeds, load_on)):
        if design.terminal(name).buried:
            raise InputError(f"{name} is buried, so it has no lines. Use another terminal.")
    if fault.load_pu and feeds == (load_on,):
        raise InputError(
            f"{load_on} is the only feed, so its load would not pass through the unit. "
            "Put the load on another terminal."
        )

    position_pct = fault.position_pct or _MIDWAY_PCT if fault.to_earth else fault.position_pct
    is_stiff = side.name in feeds and fault.system_va(design, side.name) == math.inf
    if fault.to_earth and position_pct == 100 and is_stiff and not (fault.r_ohm or fault.x_ohm):
        raise InputError(
            f"At 100 % the fault is on the line of {side.name}, and nothing limits the current of "
            "its infinite bus. Give that system's short-circuit power."
        )
    load_on = load_on if fault.load_pu else None
    return replace(fault, fed_from=feeds, load_on=load_on, position_pct=position_pct)


def possible_feeds(design: Design, side: str) -> tuple[str, ...]:
    """The terminals but `side` that may have a system behind them."""
    return tuple(t.name for t in design.terminals if t.name != side and t.can_feed)


def may_earth_system(design: Design, side: str) -> bool:
    """Whether the unit may be the only earth of the system on `side`.

    Unless the file says, that is a zigzag, or a star with a delta and at most auxiliary windings.
    One below another side that can feed it is a supply winding, as on a Yzn unit.
    """
    own = design.terminal(side)
    others = [t for t in design.terminals if t is not own]
    has_delta = any(t.connection == "delta" for t in others)
    if not (own.earthed and own.can_feed and (has_delta or own.shape == "zigzag")):
        return False
    if own.only_earth is not None:
        return own.only_earth
    is_supplied = any(t.can_feed and t.voltage_v > own.voltage_v for t in others)
    carries_no_power = all(t.buried or t.voltage_v <= _AUXILIARY_V < own.voltage_v for t in others)
    return not is_supplied and (own.shape == "zigzag" or carries_no_power)


def is_fed_alone(design: Design, side: str) -> bool:
    """Whether an earth fault is also to be fed by nothing but the side's own system."""
    own = design.terminal(side)
    has_no_other = own.earthed and own.can_feed and not possible_feeds(design, side)
    return has_no_other or may_earth_system(design, side)


def feed_groups(design: Design, side: str) -> list[tuple[str, ...]]:
    """Every set of other feeds, the whole first. Each loads some winding more than the rest do."""
    feeds = possible_feeds(design, side)
    sizes = range(len(feeds), 0, -1) if len(feeds) <= MAX_COMBINED_FEEDS else (len(feeds), 1)
    return [group for size in sizes for group in combinations(feeds, size)]
