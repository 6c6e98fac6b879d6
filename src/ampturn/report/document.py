"""What a study has to say, as blocks. The page and the terminal both draw it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal

from ampturn.report.words import number

Tone = Literal["", "good", "warn", "bad"]


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: list[str]


@dataclass(frozen=True)
class Banner:
    """A finding that the reader must not miss."""

    text: str
    tone: Tone


@dataclass(frozen=True)
class Cards:
    cards: list[tuple[str, str, str]]
    """Each has a label, a value and a note."""


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: list[list[str]]
    is_numeric: list[bool]
    caption: str
    tones: Sequence[Tone]
    is_log: bool
    """Whether it grows without end, so that a brief view may show only its last rows."""

    @classmethod
    def of(
        cls,
        header: Sequence[str],
        rows: Iterable[Sequence[Any]],
        caption: str = "",
        tones: Sequence[Tone] = (),
        is_log: bool = False,
    ) -> Table:
        """Numbers are rounded, and None is an empty cell. `tones` colours the rows."""
        rows = list(rows)
        is_numeric = [any(isinstance(row[k], Real) for row in rows) for k in range(len(header))]
        cells = [[number(c) if isinstance(c, Real) else str(c or "") for c in row] for row in rows]
        return cls(header, cells, is_numeric, caption, tones or [""] * len(rows), is_log)


@dataclass(frozen=True)
class Figure:
    """Plotly's own dicts, which may hold NumPy arrays. Two `half` figures share a row."""

    traces: Sequence[Mapping[str, Any]]
    layout: Mapping[str, Any]
    caption: str
    height: int = 360
    half: bool = False
    frames: Sequence[Mapping[str, Any]] = ()


Block = Heading | Text | Bullets | Banner | Cards | Table | Figure


@dataclass
class Document:
    """Its text is plain. Within figures, pass users' text through `plots.plain`."""

    title: str
    subtitle: str
    _parts: list[Block | Callable[[Document], None]] = field(default_factory=list)

    def heading(self, text: str) -> None:
        self._parts.append(Heading(text))

    def text(self, text: str) -> None:
        self._parts.append(Text(text))

    def bullets(self, items: Iterable[str], heading: str = "") -> None:
        """Without items, the heading is left out too."""
        if items := list(items):
            self._parts += [Heading(heading), Bullets(items)] if heading else [Bullets(items)]

    def banner(self, text: str, tone: Tone = "") -> None:
        self._parts.append(Banner(text, tone))

    def cards(self, cards: Iterable[tuple[str, str, str]]) -> None:
        self._parts.append(Cards(list(cards)))

    def table(self, *parts: Any, **named: Any) -> None:
        """As `Table.of` takes them."""
        self._parts.append(Table.of(*parts, **named))

    def figure(self, *parts: Any, **named: Any) -> None:
        """As `Figure` takes them."""
        self._parts.append(Figure(*parts, **named))

    def details(self, add: Callable[..., None], *arguments: Any) -> None:
        """`add(document, *arguments)` goes here. It runs only for the full document."""
        self._parts.append(lambda document: add(document, *arguments))

    def blocks(self, in_full: bool) -> Iterator[Block]:
        for part in self._parts:
            if not callable(part):
                yield part
            elif in_full:
                part(inner := Document(self.title, self.subtitle))
                yield from inner.blocks(in_full)
