"""From FLD12's numbered terminals to those that the grid sees, and their vector group."""

import cmath
import math
from dataclasses import dataclass, field, replace

from ampturn.design.fld12.deck import Deck, Layer, Terminal
from ampturn.design.keys import METRES
from ampturn.errors import InputError

STACKING_FACTOR = 0.9

_STAR, _DELTA, _SERIES, _COMMON = 1, 2, 3, 4
_SHIFTING = {5: "z", 7: "p", 9: "e"}
"""By the connection of a main part. The next connection is that of its shifting part."""
_NAMES = {3: "series winding", 5: "zigzag", 7: "polygon", 9: "extended delta"}
_USUAL_FLUX_T = 1.6
_SAME_VOLTAGE, _NEAR_VOLTAGE = 0.002, 0.2
"""Up to the first, a terminal keeps its own kV. Up to the second, as at a tap, its turns decide."""


@dataclass(frozen=True)
class Side:
    """A terminal of the design."""

    number: int
    letter: str
    """In the vector group."""
    layers: list[Layer]
    shifting: list[Layer]
    bucking: list[Layer]
    turns: complex
    """Of one leg on one limb; its angle is the shift of phase."""
    voltage_v: float
    load_mva: float
    """Signed by the direction of its current."""
    limbs_in_series: int = 1

    @property
    def name(self) -> str:
        return f"T{self.number}"


@dataclass
class Wiring:
    """`sides` run by falling voltage."""

    sides: list[Side]
    vector_group: str = ""
    rating_mva: float = 0.0
    notes: list[str] = field(default_factory=list)

    @property
    def is_load_balanced(self) -> bool:
        loads = [side.load_mva for side in self.sides]
        return abs(sum(loads)) <= 0.005 * sum(map(abs, loads))


def wire(deck: Deck) -> Wiring:
    wiring = Wiring([_side(deck, *parts) for parts in _paired(deck)])
    if deck.limbs == 2:
        wiring.sides = [_on_two_limbs(deck, side, wiring.notes) for side in wiring.sides]
    _settle_voltages(deck, wiring)
    order = {layer.number: k for k, layer in enumerate(outwards(deck))}
    wiring.sides.sort(key=lambda s: (-s.voltage_v, sorted(order[one.number] for one in s.layers)))

    taken_in = next((side.load_mva for side in wiring.sides if side.load_mva), 0.0)
    if not taken_in:
        raise InputError(f"{deck.source}: no terminal has an MVA, so the rating is not known.")
    delivered = -math.copysign(1, taken_in)
    wiring.sides = [replace(side, load_mva=side.load_mva * delivered) for side in wiring.sides]
    wiring.rating_mva = -sum(min(side.load_mva, 0) for side in wiring.sides)
    if not wiring.is_load_balanced:
        wiring.rating_mva = max(abs(side.load_mva) for side in wiring.sides)
        wiring.notes.append("The terminals' MVA do not balance, so their loads are left out.")

    if deck.phases == 3:
        wiring.vector_group = _vector_group(wiring.sides)
        wiring.notes.append("Clock numbers are assumed, and every star is taken as earthed.")
    return wiring


def _on_two_limbs(deck: Deck, side: Side, notes: list[str]) -> Side:
    """The file has one limb's turns. In parallel they take twice the flux density as in series."""
    area_m2 = STACKING_FACTOR * math.pi / 4 * (deck.core_diameter * METRES[deck.unit]) ** 2
    per_tesla_v = math.sqrt(2) * math.pi * deck.frequency_hz * area_m2 * abs(side.turns)
    in_series = side.voltage_v / per_tesla_v > math.sqrt(2) * _USUAL_FLUX_T
    joint = "series" if in_series else "parallel"
    notes.append(f"The two limbs of {side.name} are taken to be in {joint}, by the flux density.")
    return replace(side, limbs_in_series=1 + in_series)


def outwards(deck: Deck) -> list[Layer]:
    """The layers, as a design lists its windings."""
    return sorted(deck.layers, key=lambda layer: layer.inner_radius)


def _paired(deck: Deck) -> list[tuple[Terminal, Terminal | None]]:
    """Each terminal with its other part: its common winding, or that which shifts its phase."""
    free = {kind: [t for t in deck.terminals if t.connection == kind + 1] for kind in _NAMES}
    pairs: list[tuple[Terminal, Terminal | None]] = []
    for terminal in deck.terminals:
        if terminal.connection in (_STAR, _DELTA, _COMMON):
            pairs.append((terminal, None))
        elif terminal.connection in free:
            partners = free[terminal.connection]
            pairs.append((terminal, partners.pop(0) if partners else None))
    lone = [t for t, other in pairs if t.connection in free and other is None]
    lone += [t for kind in _SHIFTING for t in free[kind]]
    if lone:
        kind = lone[0].connection - (lone[0].connection not in _NAMES)
        raise InputError(
            f"{deck.source}: terminal {lone[0].number} is one part of a {_NAMES[kind]}, which "
            f"takes two terminals, with the connections {kind} and {kind + 1}."
        )
    return pairs


def _side(deck: Deck, main: Terminal, other: Terminal | None) -> Side:
    layers, bucking, turns, direction = _part(deck, main)
    letter = "d" if main.connection == _DELTA else _SHIFTING.get(main.connection, "y")
    number, shifting, voltage_v, leg_turns = main.number, [], main.kv * 1e3, complex(turns)
    if other:
        more, more_bucking, more_turns, _ = _part(deck, other)
        layers, bucking = layers + more, bucking + more_bucking
        if main.connection == _SERIES:
            leg_turns += more_turns
        else:
            number, shifting = min(number, other.number), more
            leg_turns += more_turns * (cmath.exp(1j * math.pi / 3) + (letter == "e"))
            voltage_v *= abs(leg_turns) / turns
    series = [t for t in deck.terminals if t.connection == _SERIES]
    if main.connection == _COMMON and series:
        letter = "a"
        # Its winding carries the difference of two line currents, so the series one tells its own.
        direction = -_part(deck, series[0])[3] if series[0].mva else direction
    return Side(
        number, letter, layers, shifting, bucking, leg_turns, voltage_v, direction * main.mva
    )


def _part(deck: Deck, terminal: Terminal) -> tuple[list[Layer], list[Layer], float, int]:
    """Its layers, those of them that buck, its net turns, and the direction of its current."""
    layers = [layer for layer in outwards(deck) if layer.terminal == terminal.number]
    net = sum((layer.direction or 1) * layer.active_turns for layer in layers)
    if not net:
        raise InputError(
            f"{deck.source}: terminal {terminal.number} has no active turns. Give it those that "
            "are in circuit, and an MVA of 0 if it is open."
        )
    direction = 1 if net > 0 else -1
    bucking = [layer for layer in layers if layer.direction == -direction and layer.active_turns]
    return layers, bucking, abs(net), direction


def _settle_voltages(deck: Deck, wiring: Wiring) -> None:
    """Make the voltages suit the turns."""

    def per_turn(side: Side) -> float:
        to_neutral = math.sqrt(deck.phases) if side.letter in "yaz" else 1
        return side.voltage_v / to_neutral / abs(side.turns) / side.limbs_in_series

    loaded = [side for side in wiring.sides if side.load_mva] or wiring.sides
    agreed = per_turn(min(loaded, key=lambda side: side.voltage_v))  # As works set them.
    for k, side in enumerate(wiring.sides):
        ratio = agreed / per_turn(side)
        stated = f"{side.name} has {side.voltage_v / 1e3:.5g} kV"
        derived = f"its active turns give {side.voltage_v * ratio / 1e3:.5g} kV"
        if abs(ratio - 1) > _NEAR_VOLTAGE and side.load_mva:
            rule = "Check its connection, its parallel groups and the directions of its layers."
            raise InputError(f"{deck.source}: {stated}, but {derived}. {rule}")
        if abs(ratio - 1) > _SAME_VOLTAGE:
            wiring.notes.append(f"{stated} in the file, but {derived}, which is taken.")
            wiring.sides[k] = side = replace(side, voltage_v=side.voltage_v * ratio)
        wiring.sides[k] = replace(side, voltage_v=float(f"{side.voltage_v:.6g}"))


def _vector_group(sides: list[Side]) -> str:
    """With the lowest clock numbers. Like shifting windings turn the phase in opposite ways."""
    lags, hand = [], 1
    for side in sides:
        lags.append((side.letter in "dpe") - hand * cmath.phase(side.turns) * 6 / math.pi)
        hand *= -1 if side.shifting else 1
    parts: list[str] = []
    for side, lag in zip(sides, lags, strict=True):
        letters = side.letter + "n" * (side.letter in "yz")
        clock = round(lag - lags[0], 2) % 2
        parts.append(f"{letters}{clock:.3g}" if parts else letters.upper())
    return "".join(parts)
