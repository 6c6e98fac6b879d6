"""Text in a record whose encoding nobody states.

Structure and numbers are ASCII in every encoding that recorders use, so they are parsed before one
is chosen. The units then narrow the choice to encodings that all give them the same meaning. What
is left to guess changes only labels.
"""

import codecs
from collections.abc import Callable, Hashable, Iterable

from ampturn.errors import InputError

ENCODINGS = ("utf_8", "cp1252", "cp1251", "cp866", "koi8_r", "gb18030")


def undecoded(data: bytes) -> str:
    """The text, with each byte that is not UTF-8 kept as a lone surrogate for `decoded`."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf_16", "ignore")
    # Without its mark, UTF-16 shows by the zero byte in each ASCII character.
    even, odd = data[0:400:2], data[1:400:2]
    if max(even.count(0), odd.count(0)) > len(even) / 2 > min(even.count(0), odd.count(0)):
        return data.decode("utf_16_be" if even.count(0) > odd.count(0) else "utf_16_le", "ignore")
    return data.decode("utf_8_sig", "surrogateescape")


def decoded(text: str, encoding: str) -> str:
    """A piece of `undecoded` text, read in this encoding."""
    return text if text.isascii() else _as_bytes(text).decode(encoding, "replace")


def choose_encoding(
    labels: Iterable[str],
    units: Iterable[str],
    meaning: Callable[[str], Hashable | None],
    source: str,
) -> str:
    """The likeliest encoding of `labels`, among those in which most `units` have a `meaning`.

    >>> kiloamperes = undecoded("кА".encode("cp866"))
    >>> choose_encoding([kiloamperes], [kiloamperes], {"кА": 1000}.get, "r.cfg")
    'cp866'
    """
    text = "\n".join(labels)
    data = _as_bytes(text)
    if data.decode("utf_8", "replace") == text:
        return "utf_8"
    doubtful = sorted({unit for unit in units if not unit.isascii()})
    readings = {e: tuple(meaning(decoded(unit, e)) for unit in doubtful) for e in ENCODINGS}
    fewest_unknown = min(reading.count(None) for reading in readings.values())
    fitting = [e for e, reading in readings.items() if reading.count(None) == fewest_unknown]
    if rivals := [e for e in fitting if readings[e] != readings[fitting[0]]]:
        both = (
            f"{[decoded(unit, e) for unit in doubtful]} in {e}" for e in (fitting[0], rivals[0])
        )
        raise InputError(
            f"{source}: its units read {', but '.join(both)}, and nothing tells which is meant. "
            "Save the file as UTF-8, or write the units in Latin letters."
        )
    from charset_normalizer import from_bytes

    # Lists of abbreviations look like noise to the library, so nothing is refused as such.
    guess = from_bytes(data, cp_isolation=fitting, threshold=1e3).best()
    return guess.encoding if guess and guess.encoding in fitting else fitting[0]


def _as_bytes(text: str) -> bytes:
    return text.encode("utf_8", "surrogateescape")
