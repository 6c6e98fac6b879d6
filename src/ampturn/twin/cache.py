"""Twins kept on disk, under a key of everything that affects them."""

import os
import shutil
import warnings
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from ampturn.design.model import Design
from ampturn.errors import AmpturnWarning, InputError
from ampturn.files.identity import identity
from ampturn.twin.build import build_twin
from ampturn.twin.core import Twin, load_twin

MAX_BYTES = 4 * 2**30
"""Past this, the twins that have gone unused the longest are removed."""


def cache_folder() -> Path:
    """`AMPTURN_CACHE`, or the user's cache folder."""
    return Path(os.environ.get("AMPTURN_CACHE") or user_cache_path("ampturn"))


def cached_twin(
    design: Design,
    model: str,
    *,
    energised: str | None = None,
    family: str | None = None,
    refinement: float = 1.0,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Twin:
    """`build_twin`, at most once. An interrupted build resumes from its finished solves."""
    energised = None if energised is None else design.terminal(energised).name
    keys = design.source and design.source.keys
    key = identity(design.to_dict(), keys, model, energised, family, float(refinement))
    path = cache_folder() / f"ampturn-{key}.twin"
    with suppress(InputError):  # absent or damaged
        twin = load_twin(path)
        with suppress(OSError):
            os.utime(path)
        return twin
    solves = path.with_suffix(".solves")
    twin = build_twin(
        design,
        model,
        energised=energised,
        family=family,
        refinement=refinement,
        workers=workers,
        scheduler=scheduler,
        checkpoint=solves,
    )
    with suppress(OSError):  # A damaged one would be taken for someone else's file.
        path.unlink()
    try:
        twin.save(path)
    except InputError as error:
        warnings.warn(f"The twin was not cached: {error}", AmpturnWarning, stacklevel=2)
    else:
        shutil.rmtree(solves, ignore_errors=True)
        _trim(path.parent)
    return twin


def _trim(folder: Path) -> None:
    with suppress(OSError):  # another process may trim at the same time
        total = 0
        for file in sorted(folder.glob("ampturn-*.twin"), key=lambda f: -f.stat().st_mtime):
            total += file.stat().st_size
            if total > MAX_BYTES:
                file.unlink()
