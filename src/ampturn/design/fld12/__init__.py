"""Input files of O. W. Andersen's leakage-field program FLD12, as design files."""

from pathlib import Path

from ampturn.design.fld12.deck import read_deck
from ampturn.design.fld12.wiring import wire
from ampturn.design.fld12.writer import design_text
from ampturn.design.load import MAX_FILE_BYTES, parse_design
from ampturn.design.readings import DUCTS
from ampturn.files.text import read_text


def import_fld12(path: str | Path) -> tuple[str, list[str]]:
    """The text of a valid design file, and what it had to assume."""
    deck = read_deck(read_text(path, MAX_FILE_BYTES), str(path))
    wiring = wire(deck)
    draft = parse_design(design_text(deck, wiring, roomy=None), f"{path}, as a design")
    roomy = {w.name for w in draft.windings if DUCTS in w.unstated}
    return design_text(deck, wiring, roomy), wiring.notes
