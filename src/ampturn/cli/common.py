"""What every command shares: options, errors, warnings, progress and output."""

import functools
import json
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ampturn.errors import AmpturnError, AmpturnWarning, InputError
from ampturn.files.atomic import check_writable
from ampturn.files.kinds import Kind
from ampturn.progress import listening, watching_waits

if TYPE_CHECKING:
    from ampturn.design import Design
    from ampturn.design.parts import Tap
    from ampturn.report.document import Document
    from ampturn.twin import Twin


def _tap(text: str) -> int | tuple[int, ...]:
    try:
        first, *others = map(int, text.split(","))
    except ValueError:
        raise typer.BadParameter(f"{text!r} is no tap. Write it like -8, or 3,-1.") from None
    return (first, *others) if others else first


UnitArgument = Annotated[
    str, typer.Argument(metavar="UNIT", help="A design file, a twin file or a built-in example.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON, alone.")]
ReportOption = Annotated[
    Path | None, typer.Option("--report", metavar="FILE", help="Write an HTML report.")
]
CsvOption = Annotated[
    Path | None, typer.Option("--csv", metavar="FILE", help="Write every disk's peaks as CSV.")
]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a key of the design, as windings.HV.supports.sticks=24. Repeatable.",
    ),
]
_STEPS = "In signed steps from the principal tap; for several tap changers, like 3,-1."
TapOption = Annotated[Any, typer.Option(parser=_tap, metavar="STEPS", help=_STEPS)]
WorstTapOption = Annotated[
    Any, typer.Option(parser=_tap, metavar="STEPS", help=f"{_STEPS}  [default: worst]")
]
VoltageOption = Annotated[float, typer.Option(help="Before the fault, as 1.05 for an overvoltage.")]
ImpedanceOption = Annotated[
    float | None,
    typer.Option(help="As measured between the two highest terminals.  [default: the field's]"),
]
ImpedanceToleranceOption = Annotated[
    float, typer.Option(help="Take every impedance this many per cent lower.")
]
StandardOption = Annotated[
    str | None,
    typer.Option(help="iec, iec-na or ieee: its systems and peak factor, where none is given."),
]
PeakFactorOption = Annotated[
    float | None,
    typer.Option(help="The first peak over the RMS current, as 2.55, in place of --x-over-r."),
]
XOverROption = Annotated[
    float | None,
    typer.Option(help="Of the whole fault loop.  [default: from the windings' resistance]"),
]
WorkersOption = Annotated[
    int | None, typer.Option(min=1, max=1024, help="Processes to use.  [default: every core]")
]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]

_PATIENCE_S = 0.5


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Show a command's progress and warnings on standard error; make its errors exit status 2."""

    @functools.wraps(command)
    def run(*args: Any, **kwargs: Any) -> None:
        once = functools.cache(note)
        waits = watching_waits(lambda why: once(f"{why} Ctrl-C stops."))
        with warnings.catch_warnings(), listening(_Progress()), waits:
            warnings.simplefilter("default", AmpturnWarning)
            warnings.showwarning = lambda message, *_, **__: once(f"Warning: {message}")
            try:
                command(*args, **kwargs)
            except BrokenPipeError:
                raise
            except (AmpturnError, OSError) as error:
                note(str(error))
                raise typer.Exit(2) from None

    return run


def opened(unit: str | Design, settings: list[str] | None) -> Design | Twin:
    """The unit, or its variant with the keys of `--set`."""
    from ampturn.design.settings import parse_settings
    from ampturn.studies.unit import open_unit

    return open_unit(unit, parse_settings(settings or ()))


def design_at(unit: str, settings: list[str] | None, tap: Tap | None) -> Design:
    """Of a twin file too, whose variant then needs no twin of its own."""
    from ampturn.studies.unit import checked_design, design_of

    return design_of(checked_design(opened(design_of(unit), settings)), tap)


def loop_x_over_r(x_over_r: float | None, peak_factor: float | None) -> float | None:
    """From whichever of the two options is given."""
    from ampturn.circuit.standards import x_over_r_of

    if x_over_r is not None and peak_factor is not None:
        raise InputError("--x-over-r and --peak-factor both set the first peak. Give one of them.")
    return x_over_r if peak_factor is None else x_over_r_of(peak_factor)


def check_outputs(inputs: Iterable[str | Path | None], *outputs: tuple[Path | None, Kind]) -> None:
    """Refuse, before any work, an output that would replace an input, another output, or a file
    of another kind."""
    taken = {Path(path).resolve() for path in inputs if path}
    for path, kind in outputs:
        if path is None:
            continue
        if path.resolve() in taken:
            raise InputError(f"{path} is already in use by this command. Name another output.")
        taken.add(path.resolve())
        check_writable(path, kind)


def show(result: Any, document: Document, as_json: bool, report: Path | None = None) -> None:
    """Write the page, if one is asked for, and print the result."""
    if report:
        from ampturn.report.page import write_page

        wrote(write_page(document, report))
    if as_json:
        print_json(result.to_json())
    else:
        print_document(document)


def note(text: str) -> None:
    """A line on standard error."""
    typer.echo(text, err=True)


def wrote(path: str | Path) -> None:
    note(f"Wrote {path}")


def print_json(result: Mapping[str, Any]) -> None:
    """The result, alone on standard output. NumPy values become plain ones."""
    typer.echo(json.dumps(result, indent=2, allow_nan=False, default=lambda value: value.tolist()))


def print_document(document: Document) -> None:
    from ampturn.report.terminal import as_text

    typer.echo(as_text(document))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]], title: str = "") -> None:
    from ampturn.report.document import Table
    from ampturn.report.terminal import block_text

    typer.echo(block_text(Table.of(header, rows, title)), nl=False)


class _Progress:
    """A bar for the outermost loop, once it has run long enough to need one."""

    def __init__(self) -> None:
        self._shown = False
        self._note_once = functools.cache(note)

    def __call__(self, items: Iterable[Any], label: str, total: int | None) -> Iterator[Any]:
        start, advance = time.monotonic(), None
        with ExitStack() as stack:
            for done, item in enumerate(items):
                if advance is None and not self._shown and time.monotonic() - start > _PATIENCE_S:
                    advance = self._show(stack, label, total)
                if advance is not None:
                    advance(completed=done)
                yield item

    def _show(self, stack: ExitStack, label: str, total: int | None) -> Callable[..., None]:
        self._shown = True
        stack.callback(setattr, self, "_shown", False)
        if not sys.stderr.isatty():
            self._note_once(f"{label}...")
            return lambda completed: None
        from rich.console import Console
        from rich.markup import escape
        from rich.progress import Progress

        bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
        return functools.partial(
            stack.enter_context(bar).update, bar.add_task(escape(label), total=total)
        )
