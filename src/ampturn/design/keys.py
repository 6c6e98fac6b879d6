"""The keys of a design file, as it is written. Their docstrings are the JSON schema's help."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from ampturn.design.core import CoreType
from ampturn.design.limits import LIMITS
from ampturn.design.parts import ConductorType, Material, TapOrder
from ampturn.design.typed import Range

FORMAT = 1
METRES = {"mm": 1e-3, "m": 1.0, "in": 0.0254}
MAX_WINDINGS = 32
MAX_DISKS = 2000
MAX_TOTAL_DISKS = 8000
MAX_PATHS = 96
MAX_TAP_CHANGERS = 4
MAX_TAP_POSITIONS = 1000

Name = Annotated[str, Range(1, 60)]
Length = Annotated[float, Range(1e-5, 1e5)]
Gap = Annotated[float, Range(0, 1e5)]
Volts = Annotated[float, Range(0.1, 2e6)]
Ohms = Annotated[float, Range(0, 1e7)]
Turns = Annotated[float, Range(0, 1e6)]
Strands = Annotated[int, Range(1, 10_000)]
Across = Annotated[float, Range(1, 10_000)]
Names = Annotated[tuple[Name, ...], Range(1, MAX_WINDINGS)]
Kilonewtons = Annotated[float, Range(1e-6, 1e6)]


class _Table:
    __pydantic_config__: ClassVar[Any] = {"extra": "forbid", "use_attribute_docstrings": True}


@dataclass(frozen=True, kw_only=True)
class CoreKeys(_Table):
    """The core."""

    type: CoreType
    limb_diameter: Length | None = None
    """Of a round limb."""
    limb_width: Length | None = None
    """Of a rectangular limb, along the yoke."""
    limb_depth: Length | None = None
    """Of a rectangular limb."""
    limb_corner_radius: Gap | None = None
    """Rounds the corners of a rectangular limb. Half of its lesser size makes it oval."""
    window_height: Length
    limb_pitch: Length | None = None
    """Between the centres of wound limbs. Give this or window_width."""
    window_width: Length | None = None
    """From a wound limb's surface to the next limb's."""
    yoke_height: Length
    return_limb_width: Length | None = None
    """Of each unwound limb of a five-limb or shell core. Default: yoke_height."""
    return_window_width: Length | None = None
    """Of a five-limb core's outer windows. Default: window_width less one set of windings."""
    steel: Annotated[str, Range(1, 4096)]
    """A built-in name, or the path of a B-H table from this file's folder."""
    stacking_factor: Annotated[float, Range(0.3, 1)]
    """The steel's share of the core's gross section."""


@dataclass(frozen=True, kw_only=True)
class TankKeys(_Table):
    """A steel box centred on the core, by its inside sizes."""

    length: Length
    """Along the yoke."""
    width: Length
    height: Length


@dataclass(frozen=True, kw_only=True)
class ConductorKeys(_Table):
    """What a winding is wound with."""

    material: Material = "copper"
    type: ConductorType = "strand"
    """Single or twin strands, continuously transposed cable, round wire, or foil and sheet."""
    diameter: Length | None = None
    """Of one bare round wire."""
    strand_width: Length | None = None
    """Radial size of one bare strand; a foil's thickness."""
    strand_height: Length | None = None
    """Axial size of one bare strand. A foil's default is the winding's height."""
    strands: Strands | None = None
    """Strands in parallel in one turn. With their size, it replaces copper_fill."""
    strands_across: Across | None = None
    """Strands side by side across the whole build. Default: from the turns and the heights."""
    cable_strands: Annotated[int, Range(3, 200)] | None = None
    """Strands in one continuously transposed cable."""
    bonded: bool = False
    """Whether resin bonds the strands together."""
    rounded: bool = False
    """Whether the strands' edges are fully rounded."""
    covering: Literal["paper", "enamel"] = "paper"
    proof_stress_mpa: Annotated[float, Range(10, 1000)] | None = None
    """The 0.2 % proof stress."""


@dataclass(frozen=True, kw_only=True)
class SupportKeys(_Table):
    """What holds a winding in place."""

    spacers: Annotated[int, Range(2, 1000)] | None = None
    """Columns of radial spacers round the circumference."""
    spacer_width: Length | None = None
    sticks: Annotated[int, Range(2, 1000)] | None = None
    """Axial sticks round the inside of the winding."""
    stick_width: Length | None = None
    clamping_force_kn: Kilonewtons | None = None
    """On this winding, on one limb."""
    end_ring: Literal["wound", "stacked"] = "wound"
    """How the pressboard end rings are made."""
    end_insulation: Length | None = None
    """Height of the pressboard at each end. Default: the gap to the yoke."""
    modulus_mpa: Annotated[float, Range(10, 1e5)] | None = None
    """Compressive modulus of the insulation under the clamping force."""


@dataclass(frozen=True, kw_only=True)
class ZoneKeys(_Table):
    """A run of disks that differs from the rest."""

    disks: tuple[int, int]
    """First and last disk, from 1 at the top."""
    turns: Turns | None = None
    """In these disks together, out of the winding's turns."""
    spacer: Gap | None = None
    """The gap under each of these disks."""


@dataclass(frozen=True, kw_only=True)
class SegmentKeys(_Table):
    """A stretch of a winding with evenly spread turns."""

    bottom: Gap
    """Above the lower yoke."""
    top: Length
    turns: Turns
    """All that are wound in it."""
    idle_turns: Turns = 0.0
    """Those of them that carry no current."""
    disks: Annotated[int, Range(1, MAX_DISKS)] | None = None
    """Of a disk or helical winding."""
    disk_height: Length | None = None
    """Default: each disk's current spreads over its spacer too."""
    strands: Strands | None = None
    """This and the next three stand for the conductor's, where the segment has another."""
    strand_width: Length | None = None
    strand_height: Length | None = None
    strands_across: Across | None = None


@dataclass(frozen=True, kw_only=True)
class DuctKeys(_Table):
    """An axial cooling duct, which divides a winding into layers."""

    from_inside: Length
    """From the winding's inner face to the duct."""
    width: Length
    turns: Turns | None = None
    """In the layer just inside it. Default: in proportion to the layers' builds."""


@dataclass(frozen=True, kw_only=True)
class WindingKeys(_Table):
    """One physical coil. List windings from the core outwards."""

    name: Name
    voltage_v: Volts | None = None
    """Rated RMS, line to line on a three-phase unit. A terminal may give it instead."""
    turns: Annotated[float, Range(0.5, 1e6)] | None = None
    """All that are wound in series, per phase. Segments may give them instead."""
    inner_diameter: Length | None = None
    outer_diameter: Length | None = None
    inner_width: Length | None = None
    """Of a rectangular or oval coil, along the yoke, in place of the diameters."""
    inner_depth: Length | None = None
    corner_radius: Gap | None = None
    """Inside such a coil. Half of its lesser inner size makes it oval."""
    radial_build: Length | None = None
    """Of such a coil."""
    disks: Annotated[int, Range(1, MAX_DISKS)] | None = None
    disk_height: Length | None = None
    spacer: Gap | None = None
    """The gap between disks."""
    height: Length | None = None
    """Of a layer winding, in place of disks, disk_height and spacer."""
    axial_offset: Annotated[float, Range(-1e5, 1e5)] = 0.0
    """How far the winding is raised from the centre of the window."""
    copper_fill: Annotated[float, Range(0.01, 1)] | None = None
    """The conductor's share of the fullest disk's section."""
    resistance_ohm: Ohms | None = None
    """Per phase, of all turns. Default: from the conductor at 75 °C."""
    zones: Annotated[tuple[ZoneKeys, ...], Range(0, MAX_DISKS)] = ()
    segments: Annotated[tuple[SegmentKeys, ...], Range(0, MAX_DISKS)] = ()
    """In place of height, or of disks, disk_height, spacer and zones."""
    ducts: Literal["unknown"] | Annotated[tuple[DuctKeys, ...], Range(0, MAX_WINDINGS)] | None = (
        None
    )
    """From the inside outwards; [] for none. "unknown" gives mean stresses, and doubts them."""
    parallel_paths: Annotated[int, Range(1, 12)] | None = None
    """Parts above one another, each with all of the turns: 2 for centre entry."""
    limbs: Literal["series", "parallel"] = "series"
    """How the coils on a two-limb core are joined."""
    conductor: ConductorKeys = ConductorKeys()
    supports: SupportKeys = SupportKeys()


@dataclass(frozen=True, kw_only=True)
class TerminalKeys(_Table):
    """One side, as the grid sees it. A winding that no terminal lists is its own terminal."""

    name: Name
    windings: Names
    """In series. An autotransformer's two terminals both list the common winding."""
    bucking: Names | None = None
    """Those of them that are connected in reverse."""
    shifting: Names | None = None
    """Those that turn the phase: a zigzag's line half, a polygon's short side, an extension."""
    voltage_v: Volts | None = None
    """Rated RMS at the principal tap. Default: the sum over its windings."""
    load_kva: Annotated[float, Range(-1e10, 1e10)] | None = None
    """What it delivers when the unit is at its rating; negative for what it takes in."""
    neutral_r_ohm: Ohms = 0.0
    """Between an earthed star point and earth."""
    neutral_x_ohm: Ohms = 0.0
    source: bool | None = None
    """Whether a system behind it can feed a fault. Default: it can."""
    system_mva: Annotated[float, Range(1e-3, 1e9)] | None = None
    """That system's three-phase short-circuit power. Default: infinite."""
    buried: bool = False
    """A stabilising delta whose corners are not brought out."""
    only_earth: bool | None = None
    """Whether its star point is its system's only earth. Default: on an earthing transformer."""


@dataclass(frozen=True, kw_only=True)
class ParallelKeys(_Table):
    """Windings of one terminal that are in parallel."""

    branches: Annotated[tuple[Names, ...], Range(2, MAX_WINDINGS)]
    """Each lists its windings in series. All have the same turns."""


@dataclass(frozen=True, kw_only=True)
class ClampKeys(_Table):
    """A clamp that is common to all the windings of a limb."""

    force_kn: Kilonewtons
    """The magnetic force that it can bear at either end."""


@dataclass(frozen=True, kw_only=True)
class TapKeys(_Table):
    """A tap changer. Positions are counted in steps from the principal tap."""

    name: Name | None = None
    winding: Name | None = None
    windings: Names | None = None
    """In place of winding: several that switch together."""
    sections: Annotated[tuple[tuple[int, int], ...], Range(1, 16)] | None = None
    """First and last disk of each run that is switched. Default: the whole winding."""
    segments: Annotated[tuple[int, ...], Range(1, 16)] | None = None
    """In place of sections: segments, numbered from 1 as they are listed."""
    turns: Annotated[float, Range(1e-3, 1e6)] | None = None
    """How many of those turns are switched, in each path. Default: all."""
    steps: Annotated[int, Range(1, 100)]
    """Equal steps from none of the switched turns in circuit to all."""
    reversing: bool = False
    """Whether the winding can also buck, for as many steps below the principal tap."""
    principal: Annotated[int, Range(0, 100)] | None = None
    """Steps in circuit at the principal tap. Default: half of them; none if reversing."""
    order: TapOrder = "from-centre"
    """Where in each section the turns leave the circuit first."""


@dataclass(frozen=True, kw_only=True)
class DesignKeys(_Table):
    """An ampturn design file."""

    format: Annotated[int, Range(1, FORMAT)] = FORMAT
    name: Annotated[str, Range(1, 200)] | None = None
    rating_kva: Annotated[float, Range(1e-6, 1e10)]  # room for VA, so that the slip is named
    frequency_hz: Annotated[float, Range(1, 1e5)]
    vector_group: Name | None = None
    """Such as YNd1, Dzn0, YNa0d1 or Ed0.25. Its letters go to the terminals by falling voltage."""
    length_unit: Literal["mm", "m", "in"]
    air_margin: Length | None = None
    """How far beyond the core the field is cut off. Default: where it has converged."""
    tank_clearance: Length | None = None
    """From the outermost winding to the tank. The axisymmetric model's wall then stands there."""
    core: CoreKeys
    tank: TankKeys | None = None
    windings: Annotated[tuple[WindingKeys, ...], Range(1, MAX_WINDINGS)]
    terminals: Annotated[tuple[TerminalKeys, ...], Range(0, MAX_WINDINGS)] = ()
    parallel: Annotated[tuple[ParallelKeys, ...], Range(0, MAX_WINDINGS)] = ()
    taps: Annotated[tuple[TapKeys, ...], Range(0, MAX_TAP_CHANGERS)] | None = None
    """The tap changers. An empty list says that idle turns are no sign of one."""
    clamp: ClampKeys | None = None
    limits: dict[str, float] | None = None
    """Withstand limits to override, by name."""


def json_schema() -> dict[str, Any]:
    """The schema with which editors check and complete a design file."""
    from pydantic import TypeAdapter

    schema = TypeAdapter(DesignKeys).json_schema()
    limits = {
        name: {"type": "number", "description": limit.meaning, "default": limit.value}
        | {"minimum": limit.low, "maximum": limit.high}
        for name, limit in LIMITS.items()
    }
    schema["properties"]["limits"] = {"properties": limits, "additionalProperties": False}
    forms = schema["properties"]["taps"]["anyOf"]
    forms.append(forms[0]["items"])  # One tap changer may stand alone.
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
