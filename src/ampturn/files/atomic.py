"""Writing a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ampturn.errors import InputError
from ampturn.files.kinds import Kind


@contextmanager
def atomic_write(path: str | Path, kind: Kind) -> Iterator[Path]:
    """Yield a temporary path beside `path`, which replaces it if the block succeeds.

    The temporary path has the same suffix. Missing folders are made. After any failure, Ctrl-C
    included, what was at `path` is untouched.
    """
    check_writable(path, kind)
    if Path(path).exists() and not Path(path).is_file():  # a pipe or a device cannot be replaced
        yield Path(path)
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{os.urandom(8).hex()}.part{target.suffix}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def check_writable(path: str | Path, kind: Kind) -> None:
    """Refuse, before long work, a path to which a result of this kind may not be written."""
    target = Path(path).resolve()
    folder = next(parent for parent in (*target.parents, target) if parent.exists())
    if target.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    if target.is_file() and target.stat().st_size and not kind.holds(target):
        raise InputError(
            f"{path} holds something other than an ampturn {kind.name}, so it is left as it is. "
            "Name another file to write, or remove this one first."
        )
    replaced = target.is_file() or not target.exists()
    if replaced and not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(
            f"{path}: cannot be written: {folder} is not a folder that you can write to."
        )
