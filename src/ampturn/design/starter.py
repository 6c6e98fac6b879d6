"""A design file to start from."""

import json
from pathlib import Path

from ampturn.design.keys import json_schema
from ampturn.design.load import EXAMPLES_FOLDER, example_names
from ampturn.errors import InputError
from ampturn.files.atomic import atomic_write
from ampturn.files.kinds import DESIGN, SCHEMA

SCHEMA_NAME = "ampturn.schema.json"


def write_starter(path: Path, example: str) -> list[Path]:
    """Write a built-in example at `path`, and beside it the schema that its first line names."""
    if example.lower() not in example_names():
        raise InputError(f"There is no example {example!r}. Use {', '.join(example_names())}.")
    if path.exists() or path.name == SCHEMA_NAME:
        raise InputError(f"{path} is taken, and init never overwrites a design. Name another file.")
    text = (EXAMPLES_FOLDER / f"{example.lower()}.toml").read_text(encoding="utf-8")
    schema = path.with_name(SCHEMA_NAME)
    with atomic_write(schema, SCHEMA) as draft:
        draft.write_text(json.dumps(json_schema(), indent=2) + "\n", encoding="utf-8")
    with atomic_write(path, DESIGN) as draft:
        draft.write_text(f"#:schema ./{SCHEMA_NAME}\n{text}", encoding="utf-8")
    return [path, schema]
