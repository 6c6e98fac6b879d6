"""Valid random transformers of 0.1 to 1,000 MVA, sized by the usual rules of thumb."""

import math

import numpy as np

from ampturn.design import parse_design

# For each construction: its vector groups, and its windings from the core outwards as
# (name, terminals, share of the highest terminal's turns, share of its ampere-turns).
CONSTRUCTIONS = {
    "plain": (("Dyn11", "YNd1", "Yy0", "YNyn0"), [("LV", "LV", 0.2, 1), ("HV", "HV", 1, 1)]),
    "tap winding": (
        ("YNd11", "Dyn5"),
        [("LV", "LV", 0.2, 1), ("HV", "HV", 1, 1), ("TAP", "HV", 0.1, 0.12)],
    ),
    "tertiary": (
        ("YNyn0d1", "YNd1d1", "Dyn1yn1"),
        [("TV", "TV", 0.1, 0.4), ("LV", "LV", 0.4, 1), ("HV", "HV", 1, 1)],
    ),
    "auto": (
        ("YNa0d1",),
        [("TV", "TV", 0.1, 0.25), ("common", "HV LV", 0.45, 0.55), ("series", "HV", 0.55, 0.55)],
    ),
    "tertiary and taps": (
        ("YNyn0d11",),
        [
            ("TV", "TV", 0.1, 0.4),
            ("LV", "LV", 0.4, 1),
            ("HV", "HV", 1, 1),
            ("TAP", "HV", 0.1, 0.12),
        ],
    ),
    "five windings": (
        ("YNyn0d1",),
        [
            ("TV", "TV", 0.1, 0.4),
            ("LV1", "LV", 0.2, 0.5),
            ("LV2", "LV", 0.2, 0.5),
            ("HV", "HV", 1, 1),
            ("TAP", "HV", 0.1, 0.12),
        ],
    ),
}


def random_unit(seed):
    """Seeds take the constructions in turn."""
    return parse_design(random_text(seed), f"random-{seed}")


def random_text(seed):
    rng = np.random.default_rng(seed)
    groups, coils = list(CONSTRUCTIONS.values())[seed % len(CONSTRUCTIONS)]
    group = rng.choice(groups)
    kva = 10 ** rng.uniform(2, 6)
    hertz = rng.choice([50, 60])
    volts_per_turn = rng.uniform(0.4, 0.55) * math.sqrt(kva)
    limb_m2 = volts_per_turn / (4.44 * hertz * rng.uniform(1.35, 1.6))
    limb = 2e3 * math.sqrt(limb_m2 / math.pi)
    window = limb * rng.uniform(2.7, 4.4)
    high_turns = 20 * round(rng.uniform(20, 60))
    ampere_turns = kva * 1e3 / 3 / volts_per_turn

    windings, diameter = [], limb * 1.06
    has_tap_winding = coils[-1][0] == "TAP"
    for name, _, turns, load in coils:
        height = window * rng.uniform(0.55 if name in ("TAP", "TV") else 0.74, 0.88)
        build = load * ampere_turns / (rng.uniform(2, 3.2) * 0.5 * height)
        disks = 2 * int(rng.integers(12, 40))
        windings.append(
            f'[[windings]]\nname = "{name}"\nturns = {round(turns * high_turns)}\n'
            f"inner_diameter = {diameter:.2f}\nouter_diameter = {diameter + 2 * build:.2f}\n"
            f"disks = {disks}\ndisk_height = {0.75 * height / disks:.3f}\n"
            f"spacer = {0.25 * height / disks:.3f}\ncopper_fill = 0.67\n"
            f"axial_offset = {window * rng.choice([0, 1]) * rng.uniform(-0.015, 0.015):.2f}"
        )
        diameter += 2 * build + limb * rng.uniform(0.06, 0.2)

    taps = ""
    if has_tap_winding:
        order = rng.choice(["evenly", "from-centre", "from-ends"])
        taps = f'[taps]\nwinding = "TAP"\nsteps = 4\nreversing = true\norder = "{order}"'
    elif coils[-1][0] == "HV" and rng.random() < 0.5:  # off-circuit taps in the middle disks
        sections = [[disks // 2 - 1, disks // 2 + 2]]
        taps = f'[taps]\nwinding = "HV"\nsections = {sections}\nsteps = 4'

    terminals = []
    letters = [letter for letter in group.lower() if letter in "yda"]
    for terminal, letter in zip(("HV", "LV", "TV"), letters, strict=False):
        members = [coil for coil in coils if terminal in coil[1].split()]
        turns = sum(round(c[2] * high_turns) for c in members if c[0] != "TAP")
        if terminal == "HV" and "sections" in taps:
            turns *= 1 - 2 / disks
        volts = turns * volts_per_turn * (1 if letter == "d" else math.sqrt(3))
        names = [c[0] for c in members]
        terminals.append(
            f'[[terminals]]\nname = "{terminal}"\nwindings = {names}\nvoltage_v = {volts}'
        )

    core = "five-limb" if kva > 2e5 else "three-limb"
    steel = rng.choice(["grain-oriented", "grain-oriented", "m19"])
    return "\n".join(
        [
            f'rating_kva = {kva:.1f}\nfrequency_hz = {hertz}\nvector_group = "{group}"',
            f'length_unit = "mm"\n[core]\ntype = "{core}"\nlimb_diameter = {limb:.2f}',
            f"window_height = {window:.2f}\nlimb_pitch = {diameter:.2f}",
            f"yoke_height = {limb * (0.6 if core == 'five-limb' else 1):.2f}",
            f'steel = "{steel}"\nstacking_factor = 0.9',
            *windings,
            *terminals,
            taps,
        ]
    )
