"""A document without its details, as text."""

from rich import box
from rich.console import Console
from rich.table import Table as Grid

from ampturn.report.document import Banner, Block, Bullets, Cards, Document, Heading, Table, Text

_PIPED_WIDTH = 160
_LOG_ROWS = 40


def as_text(document: Document) -> str:
    """Banners come last, since a terminal shows the end of a long output."""
    blocks = list(document.blocks(in_full=False))
    blocks.sort(key=lambda block: isinstance(block, Banner))
    title = Text(f"{document.title}: {document.subtitle}")
    return "".join(map(block_text, [title, *blocks])).rstrip()


def block_text(block: Block) -> str:
    match block:
        case Heading(text):
            return f"{text}:\n"
        case Text(text) | Banner(text):
            return f"{text}\n\n"
        case Bullets(items):
            return "".join(f"  - {item}\n" for item in items) + "\n"
        case Cards(cards):
            lines = (f"{label}: {value}" + (note and f" ({note})") for label, value, note in cards)
            return "\n".join(lines) + "\n\n"
        case Table():
            return _table_text(block)
    return ""


def _table_text(table: Table) -> str:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, is_numeric in zip(table.header, table.is_numeric, strict=True):
        grid.add_column(name, justify="right" if is_numeric else "left", overflow="fold")
    rows, caption = table.rows, table.caption
    if table.is_log and len(rows) > _LOG_ROWS:
        caption += f" These are the last {_LOG_ROWS} of {len(rows)}; the report and JSON have all."
        rows = rows[-_LOG_ROWS:]
    for row in rows:
        grid.add_row(*row)
    console = Console(markup=False, emoji=False, highlight=False)
    console.width = console.width if console.is_terminal else _PIPED_WIDTH
    with console.capture() as captured:
        if caption:
            console.print(caption, style="bold")
        console.print(grid)
    return "".join(f"{line.rstrip()}\n" for line in captured.get().splitlines()) + "\n"
