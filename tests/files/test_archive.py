import io
import json
import os
import tracemalloc
import zipfile

import numpy as np
import pytest

from ampturn.errors import InputError
from ampturn.files import archive
from ampturn.files.archive import archive_kind, load_archive, save_archive
from ampturn.files.atomic import atomic_write
from ampturn.files.kinds import Kind

ARRAYS = {"a/b": np.arange(6.0).reshape(2, 3).T, "none": np.zeros((0, 3)), "one": np.float32(3)}


@pytest.fixture
def saved(tmp_path):
    save_archive(tmp_path / "x.twin", "twin", 2, {"name": "Ü"}, ARRAYS)
    return tmp_path / "x.twin"


def forged(path, content, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", compression) as file:
        file.writestr("manifest.json", json.dumps({"kind": "twin", "version": 1, "meta": {}}))
        file.writestr("x.npy", content)
    return path


def test_content_comes_back(saved):
    version, meta, arrays = load_archive(saved, "twin", 2)
    assert (version, meta, archive_kind(saved)) == (2, {"name": "Ü"}, "twin")
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(arrays[name], array, strict=True)


def test_other_files_have_no_kind(tmp_path):
    (tmp_path / "unit.toml").write_text("name = 1")
    np.savez(tmp_path / "data.npz", x=1)
    assert [archive_kind(tmp_path / n) for n in ("unit.toml", "data.npz", "gone", "")] == [None] * 4


def test_newer_and_other_kinds_are_refused(saved):
    with pytest.raises(InputError, match=r"format 2.*up to 1"):
        load_archive(saved, "twin", 1)
    with pytest.raises(InputError, match="holds a twin, but a surrogate"):
        load_archive(saved, "surrogate", 2)


def test_no_damage_changes_a_number_silently(saved):
    whole, refused = saved.read_bytes(), 0
    flipped = [whole[:k] + bytes([whole[k] ^ 0x55]) + whole[k + 1 :] for k in range(len(whole))]
    for content in [*flipped, *(whole[:k] for k in range(0, len(whole), 7))]:
        saved.write_bytes(content)
        try:
            arrays = load_archive(saved, "twin", 2)[2]
        except InputError:
            refused += 1
        else:
            assert all(np.array_equal(array, ARRAYS[name]) for name, array in arrays.items())
    assert refused > len(whole) / 2


def test_a_header_cannot_claim_memory(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**9,)}
    )
    tracemalloc.start()
    with pytest.raises(InputError, match="damaged"):
        load_archive(forged(tmp_path / "x", header.getvalue()), "twin", 1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6


def test_pickles_compression_and_oversize_are_refused(tmp_path, saved, monkeypatch):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}]))
    with pytest.raises(InputError, match="Python objects"):
        load_archive(forged(tmp_path / "x", pickled.getvalue()), "twin", 1)
    with pytest.raises(InputError, match="compressed"):
        load_archive(forged(tmp_path / "x", bytes(10**6), zipfile.ZIP_DEFLATED), "twin", 1)
    monkeypatch.setattr(archive, "MAX_BYTES", 100)
    with pytest.raises(InputError, match="at most"):
        load_archive(saved, "twin", 2)


TEXT = Kind("text", b"old")


@pytest.mark.parametrize(
    ("failure", "seen"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(28, "No space left"), InputError)],
)
def test_a_failed_write_leaves_the_old_file(tmp_path, failure, seen):
    path = tmp_path / "result.txt"
    path.write_text("old")
    with pytest.raises(seen), atomic_write(path, TEXT) as draft:
        draft.write_text("half")
        raise failure
    assert [(p.name, p.read_text()) for p in tmp_path.iterdir()] == [("result.txt", "old")]


@pytest.mark.skipif(os.name != "posix", reason="permissions are POSIX's")
def test_permissions_are_those_of_an_ordinary_write(tmp_path):
    for name, mode in (("plain", None), ("private", 0o600)):
        (tmp_path / name).touch(mode or 0o666)
    for name in ("new", "private"):
        with atomic_write(tmp_path / name, TEXT) as draft:
            draft.write_text("x")
    assert (tmp_path / "new").stat().st_mode == (tmp_path / "plain").stat().st_mode
    assert (tmp_path / "private").stat().st_mode & 0o777 == 0o600
