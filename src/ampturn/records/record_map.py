"""How a recorder is wired to a unit, and the options that say so."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

from ampturn.errors import InputError

ChannelMap = Mapping[str, Sequence[int | str]]
"""By terminal, the channel of each phase: a number, a name, or a sum such as "1+4" or "-2".
A phase without a CT is "" or "-"."""

DELTA_JOINTS = ("AB", "AC")
BY_VECTOR_GROUP = "auto"
"""Delta CTs that are joined so as to undo the unit's phase shift, as they are for a relay."""


@dataclass(frozen=True)
class RecordMap:
    """How a recorder is wired to a unit. Each field is by terminal, and plain JSON data."""

    channels: ChannelMap = field(default_factory=dict)
    ct_ratios: Mapping[str, float] = field(default_factory=dict)
    """Under "LV" for the lines, "LV.N" for the neutral and "LV.V" for the voltages."""
    delta_cts: Mapping[str, str] = field(default_factory=dict)
    """Where the CTs are joined in delta: "AB" if the first channel is Ia − Ib, "AC" for Ia − Ic,
    or "auto" for whichever undoes the unit's phase shift."""
    neutrals: Mapping[str, int | str] = field(default_factory=dict)
    """The channel of a star point's current, counted so that it equals the sum of the lines."""
    voltages: ChannelMap = field(default_factory=dict)
    """Line to earth."""

    @classmethod
    def parse(
        cls,
        channels: Iterable[str] = (),
        ct_ratios: Iterable[str] = (),
        delta_cts: Iterable[str] = (),
        neutrals: Iterable[str] = (),
        voltages: Iterable[str] = (),
    ) -> Self:
        """From the texts of --channels, --ct-ratio, --delta-cts, --neutral and --voltages.

        >>> RecordMap.parse(["LV=1,,2"], delta_cts=["LV=ac"], neutrals=["LV=7"]).describe()
        '--channels LV=1,,2 --delta-cts LV=AC --neutral LV=7'
        """
        return cls(
            parse_channels(channels),
            parse_ratios(ct_ratios),
            _parse_joints(delta_cts),
            parse_assignments(neutrals, "--neutral", "LV=7"),
            _parse_lists(voltages, "--voltages"),
        )

    def describe(self) -> str:
        """The options that give this mapping, quoted for a shell where they need it."""
        options = [
            *(("--channels", f"{side}={_listed(names)}") for side, names in self.channels.items()),
            *(("--ct-ratio", f"{side}={ratio:.10g}") for side, ratio in self.ct_ratios.items()),
            *(
                ("--delta-cts", side if joint == BY_VECTOR_GROUP else f"{side}={joint}")
                for side, joint in self.delta_cts.items()
            ),
            *(("--neutral", f"{side}={name}") for side, name in self.neutrals.items()),
            *(("--voltages", f"{side}={_listed(names)}") for side, names in self.voltages.items()),
        ]
        return " ".join(f"{option} {shlex.quote(value)}" for option, value in options)


def parse_assignments(texts: Iterable[str], option: str, example: str) -> dict[str, str]:
    """Read options of the form SIDE=VALUE."""
    found: dict[str, str] = {}
    for text in texts:
        side, _, value = (part.strip() for part in text.partition("="))
        if not side or not value or side.casefold() in map(str.casefold, found):
            raise InputError(f"{option} is {text!r}. Give it once for each side, as in {example}.")
        found[side] = value
    return found


def parse_channels(texts: Iterable[str]) -> dict[str, list[str]]:
    """
    >>> parse_channels(["HV=1,2,3", "LV = IA, IB, -IC"])
    {'HV': ['1', '2', '3'], 'LV': ['IA', 'IB', '-IC']}
    """
    return _parse_lists(texts, "--channels")


def parse_ratios(texts: Iterable[str]) -> dict[str, float]:
    """
    >>> parse_ratios(["HV=1200/5", "LV=2000:1", "TV=1"])
    {'HV': 240.0, 'LV': 2000.0, 'TV': 1.0}
    """
    ratios = {}
    for side, text in parse_assignments(texts, "--ct-ratio", "HV=1200/5").items():
        try:
            primary, secondary = (*re.split("[/:]", text, maxsplit=1), "1")[:2]
            ratios[side] = float(primary) / float(secondary)
        except (ValueError, ZeroDivisionError) as error:
            raise InputError(f"--ct-ratio {side} is {text!r}. Write it like 1200/5.") from error
    return ratios


def checked_joint(side: str, text: str) -> str:
    """One of `DELTA_JOINTS`, or `BY_VECTOR_GROUP`."""
    for joint in (*DELTA_JOINTS, BY_VECTOR_GROUP):
        if text.casefold() in (joint.casefold(), f"d{joint.casefold()}"):  # Relays say DAB and DAC.
            return joint
    raise InputError(
        f"--delta-cts {side} is {text!r}. Write {side}=AB if the first channel is Ia − Ib, "
        f"{side}=AC if it is Ia − Ic, or {side} alone to follow the vector group."
    )


def _parse_lists(texts: Iterable[str], option: str) -> dict[str, list[str]]:
    sides = parse_assignments(texts, option, "HV=1,2,3")
    return {side: [name.strip() for name in names.split(",")] for side, names in sides.items()}


def _parse_joints(texts: Iterable[str]) -> dict[str, str]:
    spelled = (text if "=" in text else f"{text}={BY_VECTOR_GROUP}" for text in texts)
    sides = parse_assignments(spelled, "--delta-cts", "LV or LV=AC")
    return {side: checked_joint(side, text) for side, text in sides.items()}


def _listed(names: Sequence[int | str]) -> str:
    return ",".join(map(str, names))
