"""Find records among files, and read one whatever its format."""

from collections.abc import Iterable
from contextlib import suppress
from os import PathLike
from pathlib import Path

from ampturn.errors import InputError
from ampturn.files.kinds import DISK_TABLE
from ampturn.records.cev_record import read_cev
from ampturn.records.comtrade_data import read_comtrade
from ampturn.records.csv_record import read_csv_record
from ampturn.records.record import Record

COMTRADE_SUFFIXES = (".cfg", ".dat", ".cff")
SEL_SUFFIX = ".cev"
TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
RECORD_SUFFIXES = (*COMTRADE_SUFFIXES, SEL_SUFFIX, *TABLE_SUFFIXES)


def read_record(path: str | PathLike[str]) -> Record:
    """Read COMTRADE (`.cfg`, `.dat`, `.cff`), SEL's `.cev`, or a table (`.csv`, `.tsv`, `.txt`)."""
    path = Path(path)
    if path.is_dir():
        found = find_records([path])
        if len(found) != 1:
            raise InputError(f"{path} is a folder of {len(found)} records. Name one of them.")
        return read_record(found[0])
    if path.suffix.lower() in COMTRADE_SUFFIXES:
        return read_comtrade(path)
    if path.suffix.lower() == SEL_SUFFIX:
        return read_cev(path)
    if path.suffix.lower() in TABLE_SUFFIXES:
        return read_csv_record(path)
    raise InputError(
        f"{path} is not named like a record. Give a file that ends in {', '.join(RECORD_SUFFIXES)}."
    )


def find_records(paths: Iterable[str | PathLike[str]]) -> list[Path]:
    """One path for each record: the files given, and those at any depth in the folders given.

    A `.dat` file stands for its record only where it lacks its `.cfg`, so that it is reported.
    A table of results that ampturn wrote into a folder is no record.
    """
    files: list[Path] = []
    for path in map(Path, paths):
        files += sorted(filter(_may_be_record, path.rglob("*"))) if path.is_dir() else [path]
    configured = {str(f.with_suffix("")).casefold() for f in files if f.suffix.lower() == ".cfg"}
    return [
        file
        for file in dict.fromkeys(files)
        if file.suffix.lower() != ".dat" or str(file.with_suffix("")).casefold() not in configured
    ]


def _may_be_record(path: Path) -> bool:
    known = path.suffix.lower() in (*COMTRADE_SUFFIXES, SEL_SUFFIX, ".csv", ".tsv")
    is_file = known and not path.name.startswith(".") and path.is_file()
    with suppress(OSError):  # Reading it as a record will say why it cannot be read.
        return is_file and not (path.suffix.lower() == ".csv" and DISK_TABLE.holds(path))
    return is_file
