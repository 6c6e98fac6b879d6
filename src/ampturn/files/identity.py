"""The one key under which a computed result is kept."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

_INTERFACES = ("cli", "report", "service")
"""They only show results, so a change to them changes none."""


def identity(*inputs: Any) -> str:
    """A key that changes with `inputs`, which are JSON data or arrays, and with the code."""
    text = json.dumps([_code(), *inputs], sort_keys=True, default=lambda array: array.tolist())
    return hashlib.sha256(text.encode()).hexdigest()[:32]


@cache
def _code() -> str:
    root, digest = Path(__file__).parents[1], hashlib.sha256()
    for file in sorted(root.rglob("*.py")):
        if file.relative_to(root).parts[0] not in _INTERFACES:
            digest.update(file.read_bytes())
    return digest.hexdigest()
