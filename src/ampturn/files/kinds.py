"""The kinds of file that ampturn writes, each with the way to recognise one.

An output replaces only a file of its own kind, so a slip in a command line costs no data.
"""

import re
from dataclasses import dataclass
from pathlib import Path

_LONGEST_HEADER_BYTES, _SNIFFED_BYTES = 1 << 24, 1 << 16


@dataclass(frozen=True)
class Kind:
    name: str
    start: bytes
    """A pattern that the start of such a file matches."""
    end: bytes = b""
    """One that lies within its end."""

    def holds(self, path: Path) -> bool:
        with path.open("rb") as file:
            start = file.readline(_LONGEST_HEADER_BYTES) + file.read(_SNIFFED_BYTES)
            file.seek(max(path.stat().st_size - _SNIFFED_BYTES, 0))
            end = file.read()
        return bool(re.match(self.start, start, re.DOTALL) and re.search(self.end, end))


def archive(kind: str) -> Kind:
    """An archive's first entry is its manifest, which starts with the kind."""
    return Kind(kind, rb'PK\x03\x04.{26}manifest\.json\{"kind": "%b"' % kind.encode())


# A spreadsheet may have saved a table again, with a byte-order mark and another separator.
_BOM, _NEXT = rb"(\xef\xbb\xbf)?", rb"[,;\t]"

REPORT = Kind("report", rb"<!doctype html>.*<p class=\"kind\">")
DISK_TABLE = Kind("table of disks", _BOM + _NEXT.join([b"winding", b"(phase|check)", b"disk", b""]))
WAVEFORMS = Kind("table of waveforms", _BOM + b"time_s" + _NEXT + b"line(_A)?_current_a")
PREDICTIONS = Kind("table of predictions", rb"[^\n]*" + _NEXT + rb"in_range\r?\n")
PREDICTED_ARRAYS = Kind("set of predictions", rb"PK\x03\x04", rb"in_range\.npy")
NETWORK = Kind("ONNX network", rb"\x08.\x12\x07ampturn")
FIELD = Kind("field for ParaView", rb"<\?xml", rb"<!-- ampturn -->")
FIELD_SERIES = Kind("series for ParaView", rb"<\?xml.*<Collection><DataSet [^>]*_vtu/00000\.vtu")
SCHEMA = Kind("schema", rb"\{.*An ampturn design file")
GRID_MODEL = Kind(
    "export of a data sheet",
    rb'\{\s*("name": .{0,999}"pfe_kw"|"no_load_loss"|"version": "1.0",.{0,999}"tap_nom": 0,)',
)
DESIGN = Kind("new design", rb"(?!)")
