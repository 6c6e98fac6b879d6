from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from recordings import regrouped

from ampturn.design import load_design
from ampturn.errors import InputError
from ampturn.records.channels import RecordMap, line_currents, named_mapping, suggest_groups
from ampturn.records.reading import read_record
from ampturn.records.record import Channel, Record

TIMES = np.arange(200) / 2000
BALANCED = np.cos(100 * np.pi * TIMES[:, None] - 2 * np.pi / 3 * np.arange(3))
EARTH_FAULT = BALANCED * [100, 900, 100]
A, B, C = EARTH_FAULT.T
YND1 = load_design("31mva")


def made(columns, **fields):
    """Channels whose names start with U are voltages."""
    channels = (
        Channel(number, name, "V" if name[0] == "U" else "A", values, **fields)
        for number, (name, values) in enumerate(columns.items(), start=1)
    )
    return Record("made-up", TIMES, tuple(channels))


def mapped(record, *channels, design=YND1, **options):
    return line_currents(record, design, RecordMap.parse(channels, **options))


@pytest.mark.parametrize(
    ("case", "channels", "delta_cts"),
    [
        ("09-two-cts", ["HV=1,,2"], []),
        ("09-two-cts", ["HV=1,-,2"], []),
        ("09-two-cts", ["HV=1,-1-2,2"], []),
        ("09-two-cts", ["HV=1,2"], []),
        ("10-two-breakers", ["HV=1+4,2+5,3+6", "LV=7,8,9"], []),
        ("10-two-breakers", ["HV=S IA+T IA, s ib + t ib, 3+T IC", "LV=7,8,9"], []),
        ("15-delta-cts", ["HV=1,2,3", "LV=4,5,6"], ["LV=AC"]),
        ("15-delta-cts", ["HV=1,2,3", "LV=4,5,6"], ["LV"]),
        ("15-delta-cts", ["HV=1,2,3", "LV=4,,6"], ["LV"]),
    ],
)
def test_each_wiring_gives_the_true_currents(shared, case, channels, delta_cts):
    folder = shared / "cases/records"
    truth = np.loadtxt(folder / "00-truth.csv", delimiter=",", skiprows=1)[:, 1:]
    record = read_record(folder / f"{case}.csv")
    lines, notes = mapped(record, *channels, design=load_design("6300kva"), delta_cts=delta_cts)
    columns = {"HV": truth[:, :3], "LV": truth[:, 3:]}
    assert len(lines.sides) == len(channels)
    np.testing.assert_allclose(
        lines.values_a, np.hstack([columns[s] for s in lines.sides]), atol=0.16
    )
    assert lines.without_zero_sequence == {"09": ("HV",), "10": (), "15": ("LV",)}[case[:2]]
    assert ("phases A and C" in " ".join(notes)) == (channels == ["HV=1,2"])


@pytest.mark.parametrize(
    ("columns", "channels", "joint"),
    [
        ((A, C), "HV=1,,2", []),
        ((A, C), "HV=1,-1-2,2", []),
        ((B, C), "HV=-,1,2", []),
        ((A - B, B - C, C - A), "HV=1,2,3", ["HV=AB"]),
        ((A - C, B - A, C - B), "HV=1,2,3", ["HV=DAC"]),
        ((A - C, C - B), "HV=1,,2", ["HV"]),  # YNd1's star leads its delta.
    ],
)
def test_the_neutral_restores_the_zero_sequence(columns, channels, joint):
    record = made({f"I{k}": column for k, column in enumerate(columns)} | {"N": -(A + B + C) / 40})
    options = {"delta_cts": joint, "neutrals": ["hv=-N"], "ct_ratios": ["hv.n=200/5"]}
    lines, _ = mapped(record, channels, **options)
    np.testing.assert_allclose(lines.values_a, EARTH_FAULT, atol=1e-3)
    assert not lines.without_zero_sequence and not lines.neutrals_a
    lines, notes = mapped(record, channels, delta_cts=joint)
    assert lines.without_zero_sequence == ("HV",) and "--neutral HV" in notes[-1]
    assert np.abs(lines.values_a.sum(axis=1)).max() < 1e-3


def test_names_give_neutrals_and_voltages():
    currents = {"HV IA": A, "HV IB": B, "HV IC": C, "HV IN": A + B + C, "HV 3I0": A + B + C}
    voltages = {f"U{p} HV": 1e5 * BALANCED[:, k] for k, p in enumerate("ABC")}
    record = made(currents | voltages | {"LV IA": A, "LV IC": C, "LV IN": B})
    mapping, note = named_mapping(record, regrouped("YNyn0"))
    # A name does not tell the neutral's polarity, so it does not complete the pair.
    assert mapping.describe() == (
        "--channels HV=1,2,3 --channels LV=9,,10 --neutral HV=4 --voltages HV=6,7,8"
    )
    assert "--neutral HV=4 (HV IN)" in note
    lines, _ = line_currents(record, regrouped("YNyn0"), mapping)
    np.testing.assert_allclose(lines.neutrals_a["HV"], A + B + C, atol=1e-3)
    np.testing.assert_allclose(lines.voltages_v["HV"], 1e5 * BALANCED, atol=0.1)


def test_a_current_between_a_and_c_keeps_them_from_being_a_pair():
    assert not suggest_groups(made({"HV IA": A, "HV IB2": B, "HV IC": C}))


def test_public_names(shared):
    design = load_design(shared / "records/relay_inrush/guessed.toml")
    record = read_record(shared / "records/relay_inrush/transformer_inrush.cfg")
    assert named_mapping(record, design)[0].channels == {"HV": [1, 2, 3], "LV": [4, 5, 6]}
    lines, _ = mapped(record, "HV=IA BH,IB BH,IC BH", design=design)  # All in Latin letters.
    assert np.abs(lines.values_a).max(axis=0) == pytest.approx([716, 734, 291], abs=0.6)
    pair = read_record(shared / "cases/records/09-two-cts.csv")
    assert named_mapping(pair, design)[0].describe() == "--channels HV=1,,2"


def test_field_records_with_two_cts(shared):
    record = read_record(shared / "records/field_inrush/524e846b.cfg")
    options = [group.option() for group in suggest_groups(record)]
    assert options == ["--channels SIDE=1,,2", "--channels SIDE=7,,8"]
    a, c = (f"I | Bus-1 | phase: {phase}" for phase in "AC")
    lines, _ = mapped(record, f"HV={a},-{a}-{c},{c}")
    assert np.abs(lines.values_a).max() == pytest.approx(2426, abs=0.6)


def test_a_sum_keeps_holes_and_adds_steps():
    holed = np.where(np.arange(200) == 7, np.nan, A)
    lines, notes = mapped(made({"IA": holed, "IC": C}, step=0.5), "HV=1,,2")
    assert np.argwhere(np.isnan(lines.values_a)).tolist() == [[7, 0], [7, 1]]
    assert lines.step_a.tolist() == [0.5, 1.0, 0.5]
    assert sum("missing value" in note for note in notes) == 1


def test_a_sum_undoes_the_skew_between_its_parts():
    late = 100 * np.cos(100 * np.pi * (TIMES + 1e-4))
    record = made({"IA": A, "IB": B, "IC": C, "late": late})
    record = replace(
        record, channels=(*record.channels[:3], replace(record.channels[3], skew_s=1e-4))
    )
    lines, _ = mapped(record, "HV=1-4,2,3")
    assert np.abs(lines.values_a[:, 0]).max() < 0.4  # 3.1 A if the skew stayed.


def test_dashes_in_names():
    record = made({"W1": A, "IA": B, "W1-IA": C, "X": A, "Y": B})
    lines, _ = mapped(record, "HV=W1-IA,X,Y")
    np.testing.assert_allclose(lines.values_a[:, 0], C, atol=1e-3)
    with pytest.raises(InputError, match="two ways"):
        mapped(record, "HV=W1-IA+X,,Y")


def test_filtered_channels_beside_raw_ones():
    record = made({"IA": A, "IC": C, "IA filtered": A, "IC filtered": C})
    assert mapped(record, "HV=1,,2")[0].is_filtered is None
    assert mapped(record, "HV=3,,4")[0].is_filtered
    with pytest.raises(InputError, match="only raw channels"):
        mapped(record, "HV=1,,4")


WIDE = made({f"I{k}": A for k in range(1, 8)} | {f"U{k}": A for k in range(3)})


@pytest.mark.parametrize(
    ("channels", "options", "cause"),
    [
        ([], {}, "No side"),
        (["HV=1"], {}, "needs 3"),
        (["HV=1,,"], {}, "needs 3"),
        (["HV=1,"], {}, "needs 3"),
        (["HV=1,2,3,4"], {}, "needs 3"),
        (["HV=1,2,2"], {}, "mapped twice"),
        (["HV=1,-1,2"], {}, "mapped twice"),
        (["HV=1,,-1"], {}, "mapped twice"),
        (["HV=1+1,2,3"], {}, "mapped twice"),
        (["HV=1+4,2+4,3+6"], {}, "mapped twice"),
        (["HV=1,2,3", "LV=3,4,5"], {}, "to LV and to HV"),
        (["HV=1,2,3+19"], {}, r"no channel '19' \(in '3\+19'\)"),
        (["HV=1,2,3+"], {}, r"no channel '3\+'"),
        (["HV=1,2,8"], {}, "no current"),
        (["MV=1,2,3"], {}, "no terminal named 'MV'"),
        (["HV=1,2,3"], {"delta_cts": ["HV=BC"]}, "HV=AB if"),
        (["HV=1,2,3"], {"delta_cts": ["LV"]}, "no --channels"),
        (["LV=1,2,3"], {"delta_cts": ["LV"]}, "does not tell"),
        (["LV=1,2,3"], {"neutrals": ["LV=7"]}, "no star point"),
        (["HV=1,,3"], {"neutrals": ["HV=3"]}, "mapped twice"),
        (["HV=1,2,3"], {"ct_ratios": ["HV.N=40"]}, "no --neutral"),
        (["HV=1,2,3"], {"ct_ratios": ["LV=40"]}, "no --channels"),
        (["HV=1,2,3"], {"ct_ratios": ["HV=nan"]}, "from 1 to"),
        (["HV=1,2,3"], {"voltages": ["HV=8,9"]}, "needs 3"),
        (["HV=1,2,3"], {"voltages": ["HV=8,9,9"]}, "mapped twice"),
        (["HV=1,2,3"], {"voltages": ["HV=4,5,6"]}, "no voltage"),
    ],
)
def test_bad_mappings(channels, options, cause):
    with pytest.raises(InputError, match=cause):
        mapped(WIDE, *channels, **options)


def test_each_kind_of_channel_asks_for_its_own_ratio():
    record = made({"A": A, "C": C, "N": A, "U1": A, "U2": B, "U3": C}, is_primary=False)
    options = {"neutrals": ["HV=3"], "voltages": ["HV=4,5,6"]}
    ratios = []
    for key in ("HV.N", "HV", "HV.V"):
        with pytest.raises(InputError, match=f"--ct-ratio {key}="):
            mapped(record, "HV=1,,2", ct_ratios=ratios, **options)
        ratios.append(f"{key}=10")
    lines, _ = mapped(record, "HV=1,,2", ct_ratios=ratios, **options)
    np.testing.assert_allclose(lines.voltages_v["HV"], 10 * EARTH_FAULT, atol=1e-2)


def test_one_ratio_does_not_replace_those_of_two_breakers():
    channels = [replace(c, ratio=100 if c.number < 4 else 200) for c in WIDE.channels]
    with pytest.raises(InputError, match="ratios differ"):
        mapped(replace(WIDE, channels=tuple(channels)), "HV=1+4,2+5,3+6", ct_ratios=["HV=100"])


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.text("1234+- ", max_size=5), min_size=2, max_size=3), st.booleans())
def test_any_mapping_gives_currents_or_a_message(phases, is_delta):
    record = made(dict(zip("ABCD", np.random.default_rng(0).normal(size=(4, 200)), strict=True)))
    try:
        lines, _ = mapped(record, f"HV={','.join(phases)}", delta_cts=["HV=AB"] * is_delta)
    except InputError:
        return
    rank = np.linalg.matrix_rank(lines.values_a, tol=1e-3)
    assert rank == (2 if lines.without_zero_sequence else 3)
