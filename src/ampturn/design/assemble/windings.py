"""From the keys of a winding to its layers, in SI units."""

import math
from dataclasses import replace

import numpy as np

from ampturn.design.assemble.disks import Disks
from ampturn.design.keys import ConductorKeys, DuctKeys, WindingKeys
from ampturn.design.parts import Conductor, Outline, StrandRun, Supports
from ampturn.design.readings import as_foil, equal_path_starts, is_tall
from ampturn.design.typed import Problems
from ampturn.design.winding import Winding
from ampturn.results import Array

_STRAIGHT_KEYS = ("inner_width", "inner_depth", "corner_radius", "radial_build")
_ROUND_KEYS = ("inner_diameter", "outer_diameter")


def assemble_layers(
    keys: WindingKeys, disks: Disks, limbs: int, metres: float, problems: Problems
) -> list[Winding]:
    """A winding on so many `limbs`: itself, or else the layers between its ducts."""
    assembly = _Assembly(keys, disks, limbs, metres, problems)
    whole = assembly.bare_winding()
    if not whole.build_m > 0:
        return [whole]
    layers = [assembly.filled(layer) for layer in assembly.between_ducts(whole)]
    if keys.resistance_ohm is not None:
        factor = keys.resistance_ohm / sum(layer.resistance_ohm for layer in layers)
        given = [keys.resistance_ohm] if len(layers) == 1 else []
        ohms = given or [factor * layer.resistance_ohm for layer in layers]
        layers = [replace(w, resistance_ohm=ohm) for w, ohm in zip(layers, ohms, strict=True)]
    return [layer.tapped(()) if layer.idle_turns else layer for layer in layers]


class _Assembly:
    def __init__(
        self, keys: WindingKeys, disks: Disks, limbs: int, metres: float, problems: Problems
    ) -> None:
        self.keys, self.disks, self.limbs, self.metres = keys, disks, limbs, metres
        self.strand = keys.conductor or ConductorKeys()
        self.place, self.problems = f"winding {keys.name}", problems
        self.paths = keys.parallel_paths or 1
        self.conductor = self._conductor()

    def refuse(self, key: str, text: str, table: str = "") -> None:
        self.problems.add(f"{self.place}: {table}" if table else self.place, key, text)

    def bare_winding(self) -> Winding:
        """With every turn in circuit, and as yet without its fill and resistance."""
        disks, real_per_held = self.disks, self.limbs * self.paths
        inner_m, outer_m, outline = self._plan()
        if self.keys.limbs == "parallel" and self.limbs == 1:
            self.refuse("limbs", "applies only to a two-limb core. Remove it.")
        winding = Winding(
            name=self.keys.name,
            inner_radius_m=inner_m,
            outer_radius_m=outer_m,
            disk_top_m=_frozen(disks.tops * self.metres),
            disk_bottom_m=_frozen(disks.bottoms * self.metres),
            disk_turns=_frozen(disks.turns / real_per_held),
            copper_fill=math.nan,
            resistance_ohm=math.nan,
            is_layer=disks.is_layer,
            conductor=self.conductor,
            supports=self._supports(),
            idle_turns=_frozen(disks.idle_turns / real_per_held) if any(disks.idle_turns) else None,
            strand_runs=self._strand_runs(),
            outline=outline,
        )
        return self._divided(winding)

    def between_ducts(self, whole: Winding) -> list[Winding]:
        ducts = [duct for duct in self.keys.ducts or () if isinstance(duct, DuctKeys)]
        faces = [at for duct in ducts for at in (duct.from_inside, duct.from_inside + duct.width)]
        faces_m = np.array([0, *(at * self.metres for at in faces), whole.build_m])
        if not ducts or np.isnan(faces_m).any():
            return [whole]
        if (np.diff(faces_m) <= 0).any():
            rule = f"within the build of {whole.build_m / self.metres:g}, with a layer between two"
            self.refuse("ducts", f"must run from the inside outwards, {rule}.")
            return [whole]

        starts_m, builds_m = faces_m[::2], np.diff(faces_m)[::2]
        given = [math.nan if duct.turns is None else duct.turns for duct in ducts]
        shares = np.append(given, math.nan) / (sum(whole.disk_turns) * self.limbs)
        is_free = np.isnan(shares)
        shares[is_free] = (1 - np.nansum(shares)) * builds_m[is_free] / builds_m[is_free].sum()
        if (shares <= 0).any():
            self.refuse("ducts", "must leave some of the winding's turns to every layer.")
            return [whole]
        layers, held = [], whole.supports
        for k, row in enumerate(np.column_stack([starts_m, builds_m, shares]).tolist()):
            # The clamp presses evenly, so its force goes by the builds.
            force_n = _scaled(held.clamping_force_n, float(builds_m[k] / builds_m.sum()))
            own = replace(held, clamping_force_n=force_n)
            layers.append(replace(whole.layer(k + 1, *row), supports=own))
        return layers

    def filled(self, winding: Winding) -> Winding:
        winding = replace(winding, copper_fill=self._fill(winding))
        return replace(winding, resistance_ohm=winding.conductor_ohm(self.limbs))

    def _plan(self) -> tuple[float, float, Outline | None]:
        """The inner and outer radius, and the inside of a coil with straight sides."""
        keys = self.keys
        is_straight = any(getattr(keys, key) is not None for key in _STRAIGHT_KEYS)
        own = _STRAIGHT_KEYS if is_straight else _ROUND_KEYS
        for key in (key for key in own if getattr(keys, key) is None):
            self.refuse(key, "is missing. Add it.")
        sizes_m = [math.nan if getattr(keys, k) is None else getattr(keys, k) for k in own]
        sizes_m = [size * self.metres for size in sizes_m]
        if not is_straight:
            return sizes_m[0] / 2, sizes_m[1] / 2, None
        for key in (key for key in _ROUND_KEYS if getattr(keys, key) is not None):
            self.refuse(key, "does not apply to a coil with straight sides. Remove it.")
        outline = Outline(*sizes_m[:3])
        if outline.corner_m > min(sizes_m[:2]) / 2 * (1 + 1e-9):
            self.refuse("corner_radius", "must be at most half of the lesser inner size.")
        radius_m = outline.perimeter_m / (2 * math.pi)
        return radius_m, radius_m + sizes_m[3], outline

    def _divided(self, winding: Winding) -> Winding:
        """Into its parallel paths: the strips of a foil, or parts with equal turns."""
        if not math.isfinite(winding.height_m + sum(winding.disk_turns)):
            return winding
        if winding.is_foil or is_tall(winding):
            foil = as_foil(winding) if self.paths == 1 else None
            if foil is None and winding.is_foil:
                rule = (
                    "is foil, but a foil in disks, zones, segments or parallel paths cannot be "
                    "modelled. Give each full-height sheet as a winding with a height."
                )
                self.refuse("type", rule, "conductor")
            if foil:
                return foil
        starts = equal_path_starts(winding, self.paths)
        turns = np.add.reduceat(winding.disk_turns, (0, *starts))
        if len(turns) < self.paths or np.ptp(turns) > 1e-6 * turns.max():
            rule = "but the disks cannot be divided into as many runs with equal turns."
            self.refuse("parallel_paths", f"is {self.paths}, {rule}")
        return replace(winding, path_starts=starts)

    def _conductor(self) -> Conductor:
        keys, kind = self.strand, self.strand.type
        width, height = keys.strand_width, keys.strand_height
        if keys.diameter is not None:
            if width or height or kind not in ("strand", "round"):
                rule = "is for round wire, which has no other type, strand_width or strand_height."
                self.refuse("diameter", rule, "conductor")
            kind, width, height = "round", keys.diameter, keys.diameter
        elif kind == "round":
            self.refuse("diameter", "is missing. Round wire needs it.", "conductor")
        if kind == "foil" and height is None:
            height = float(self.disks.tops[0] - self.disks.bottoms[-1])
        return Conductor(
            material=keys.material or "copper",
            type=kind,
            strand_width_m=_scaled(width, self.metres),
            strand_height_m=_scaled(height, self.metres),
            cable_strands=keys.cable_strands,
            bonded=keys.bonded,
            rounded=keys.rounded,
            covering=keys.covering,
            proof_stress_pa=_scaled(keys.proof_stress_mpa, 1e6),
            strands_across=keys.strands_across,
        )

    @property
    def _strands(self) -> int | None:
        """In a turn. A turn of foil or of round wire is one, unless the file says otherwise."""
        is_single = self.conductor.type in ("foil", "round") and self.keys.copper_fill is None
        return self.strand.strands or (1 if is_single else None)

    def _strand_runs(self) -> tuple[StrandRun, ...]:
        runs, own = [], self.conductor
        usual = self._strands, own.strand_width_m, own.strand_height_m, own.strands_across
        for segment, disks in zip(self.keys.segments or (), self.disks.segments, strict=False):
            sizes = (_scaled(s, self.metres) for s in (segment.strand_width, segment.strand_height))
            given = segment.strands, *sizes, segment.strands_across
            if not any(given):
                continue
            if None in usual[:3]:
                rule = (
                    "give strands of their own, so the conductor needs its strands and their size."
                )
                self.refuse("segments", rule)
                continue
            strands, width_m, height_m, across = (a or b for a, b in zip(given, usual, strict=True))
            ratio = strands * width_m * height_m / math.prod(usual[:3])  # type: ignore[operator,arg-type]
            runs.append(StrandRun(*disks, width_m, height_m, ratio, across))  # type: ignore[arg-type]
        return tuple(runs)

    def _fill(self, winding: Winding) -> float:
        given, strand, strands = self.keys.copper_fill, self.conductor, self._strands
        if not (strands and strand.strand_width_m and strand.strand_height_m):
            if given is None:
                remedy = "Add it, or the conductor's strands, strand_width and strand_height."
                self.refuse("copper_fill", f"is missing. {remedy}")
            return given or math.nan
        side_by_side = self.paths * (self.limbs if self.keys.limbs == "parallel" else 1)
        strand_m2 = strand.strand_width_m * strand.strand_height_m
        strand_m2 *= math.pi / 4 if strand.type == "round" else 1
        fill = side_by_side * strands * strand_m2 / replace(winding, copper_fill=1.0).turn_area_m2
        if fill > 1 + 1e-9:
            rule = f"which fills a disk {fill:.2f} times over. Check the strands and the turns."
            self.refuse("strands", f"is {strands}, {rule}", "conductor")
        elif given and abs(given / fill - 1) > 0.05:
            rule = (
                f"but the strands fill {fill:.3f}. They must agree within 5 %: remove one of them."
            )
            self.refuse("copper_fill", f"is {given:g}, {rule}")
        return given or min(fill, 1.0)

    def _supports(self) -> Supports:
        if (keys := self.keys.supports) is None:
            return Supports()
        return Supports(
            spacers=keys.spacers,
            spacer_width_m=_scaled(keys.spacer_width, self.metres),
            sticks=keys.sticks,
            stick_width_m=_scaled(keys.stick_width, self.metres),
            clamping_force_n=_scaled(keys.clamping_force_kn, 1e3),
            end_ring=keys.end_ring,
            end_insulation_m=_scaled(keys.end_insulation, self.metres),
            modulus_pa=_scaled(keys.modulus_mpa, 1e6),
        )


def _scaled(value: float | None, factor: float) -> float | None:
    return None if value is None else value * factor


def _frozen(values: Array) -> tuple[float, ...]:
    return tuple(values.tolist())
