"""The one stored format of twins and models: an uncompressed zip of JSON and `.npy` arrays.

`manifest.json` holds the kind, the version and the owner's metadata. Nothing is pickled, so loading
runs no code. Nothing is compressed, so loading takes no more memory than the file's size.
"""

import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ampturn.errors import AmpturnError, InputError
from ampturn.files import kinds
from ampturn.files.atomic import atomic_write

Arrays = dict[str, NDArray[Any]]

MAX_BYTES = 2 * 2**30
MAX_MANIFEST_BYTES = 16 * 2**20
MAX_ARRAYS = 10_000

_MANIFEST = "manifest.json"
_ZIP_MAGIC = b"PK\x03\x04"
_ENTRY_HEADER_BYTES = 30
_CHUNK_BYTES = 2**20
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,  # this and SyntaxError come from the header of a .npy
    SyntaxError,
    ArithmeticError,
    AttributeError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    TypeError,
    ValueError,
)


def save_archive(
    path: str | Path, kind: str, version: int, meta: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    """Write JSON-able `meta` and numeric `arrays`. The same content gives the same bytes."""
    manifest = json.dumps({"kind": kind, "version": version, "meta": meta}).encode()
    with atomic_write(path, kinds.archive(kind)) as draft:
        with zipfile.ZipFile(draft, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_MANIFEST), manifest)
            for name, array in arrays.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as entry:
                    npy.write_array(entry, np.asarray(array), version=(1, 0), allow_pickle=False)
        _check_size(path, draft.stat().st_size)


def load_archive(
    path: str | Path, kind: str, newest_version: int
) -> tuple[int, dict[str, Any], Arrays]:
    """Read the version, metadata and arrays of an archive that must be of this `kind`."""
    if not _is_archive(path):
        raise InputError(f"{path} is not an ampturn {kind} file.")
    with refusing_damage(path), _open(path) as archive:
        manifest = _manifest(archive)
        if manifest["kind"] != kind:
            raise InputError(f"{path} holds a {manifest['kind']}, but a {kind} is needed here.")
        if manifest["version"] > newest_version:
            raise InputError(
                f"{path} is a {kind} of format {manifest['version']}, and this ampturn reads "
                f"formats up to {newest_version}. Upgrade ampturn, or make the file again."
            )
        arrays = {}
        for info in archive.infolist():
            if info.filename != _MANIFEST:
                with archive.open(info) as entry:
                    arrays[info.filename.removesuffix(".npy")] = read_array(entry, info.file_size)
        return manifest["version"], dict(manifest["meta"]), arrays


def archive_kind(path: str | Path) -> str | None:
    """The kind of an archive, or None where `path` is anything else. A damaged one is refused."""
    if not Path(path).is_file() or not _is_archive(path):
        return None
    with refusing_damage(path), _open(path) as archive:
        return str(_manifest(archive)["kind"])


@contextmanager
def refusing_damage(path: str | Path) -> Iterator[None]:
    """Turn what goes wrong while rebuilding an object from a file's content into a refusal."""
    try:
        yield
    except AmpturnError:
        raise
    except _DAMAGE as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} is damaged ({cause}). Restore it from a copy, or make it again."
        ) from error


def read_array(entry: IO[bytes], size_bytes: int) -> NDArray[Any]:
    """Read a `.npy` stream of known size, without trusting its header with the allocation."""
    wide = npy.read_magic(entry) != (1, 0)
    header = npy.read_array_header_2_0 if wide else npy.read_array_header_1_0
    shape, fortran_order, dtype = header(entry)
    if dtype.hasobject:
        raise ValueError("an array holds Python objects")
    if math.prod(shape) * dtype.itemsize != size_bytes - entry.tell():
        raise ValueError("an array's size disagrees with its shape")
    flat = np.empty(math.prod(shape), dtype)
    buffer = flat.view(np.uint8).data
    for start in range(0, len(buffer), _CHUNK_BYTES):
        buffer[start : start + _CHUNK_BYTES] = entry.read(_CHUNK_BYTES)
    return flat.reshape(shape, order="F" if fortran_order else "C")


def _is_archive(path: str | Path) -> bool:
    """Whether it starts as a zip whose first entry is the manifest."""
    try:
        with Path(path).open("rb") as file:
            start = file.read(_ENTRY_HEADER_BYTES + len(_MANIFEST))
            return start.startswith(_ZIP_MAGIC) and start.endswith(_MANIFEST.encode())
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from error


def _check_size(path: str | Path, size_bytes: int) -> None:
    if size_bytes > MAX_BYTES:
        raise InputError(
            f"{path} takes {size_bytes / 2**30:.1f} GiB; "
            f"a twin or model may take at most {MAX_BYTES / 2**30:g} GiB."
        )


@contextmanager
def _open(path: str | Path) -> Iterator[zipfile.ZipFile]:
    size_bytes = Path(path).stat().st_size
    _check_size(path, size_bytes)
    with zipfile.ZipFile(path) as archive:
        entries = archive.infolist()
        if len(entries) > MAX_ARRAYS:
            raise ValueError(f"it has over {MAX_ARRAYS} entries")
        if any(entry.compress_type != zipfile.ZIP_STORED for entry in entries):
            raise ValueError("it has compressed entries, which ampturn does not write")
        if sum(entry.file_size for entry in entries) > size_bytes:
            raise ValueError("its entries claim more bytes than it has")
        yield archive


def _manifest(archive: zipfile.ZipFile) -> dict[str, Any]:
    if archive.getinfo(_MANIFEST).file_size > MAX_MANIFEST_BYTES:
        raise ValueError(f"its manifest is over {MAX_MANIFEST_BYTES // 2**20} MiB")
    manifest: dict[str, Any] = json.loads(archive.read(_MANIFEST))
    if not isinstance(manifest["version"], int) or manifest["version"] < 1:
        raise ValueError(f"its version is {manifest['version']!r}")
    return manifest
