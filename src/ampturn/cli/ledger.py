"""Commands that correct a ledger: `ampturn ledger remove` and its fellows."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ampturn.cli import common
from ampturn.cli.common import JsonOption, TapOption, guarded
from ampturn.cli.records import (
    ChannelsOption,
    DeltaOption,
    NeutralOption,
    RatioOption,
    VoltagesOption,
    record_map,
)

if TYPE_CHECKING:
    from ampturn.records.ledger import Change
    from ampturn.studies.corrections import Corrections

ledger_app = typer.Typer(
    help="Correct a ledger's events. Each change is logged, and can be undone.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

LedgerArgument = Annotated[Path, typer.Argument(help="A ledger that `replay --ledger` wrote.")]
NumberArgument = Annotated[int, typer.Argument(help="As `ampturn history` lists it.")]
ReasonOption = Annotated[str, typer.Option(show_default=False, help="Why, for the log.")]


def remove(
    ledger: LedgerArgument,
    number: NumberArgument,
    reason: ReasonOption = "",
    as_json: JsonOption = False,
) -> None:
    """Stop counting an event. The ledger still keeps it."""
    _correct(ledger, as_json, lambda book: book.remove(number, reason))


def restore(
    ledger: LedgerArgument,
    number: NumberArgument,
    reason: ReasonOption = "",
    as_json: JsonOption = False,
) -> None:
    """Count a removed event again."""
    _correct(ledger, as_json, lambda book: book.restore(number, reason))


def reclassify(
    ledger: LedgerArgument,
    number: NumberArgument,
    kind: Annotated[
        str,
        typer.Argument(
            help="through-fault, internal-fault, inrush, load or unknown; or auto, by the evidence."
        ),
    ],
    reason: ReasonOption = "",
    as_json: JsonOption = False,
) -> None:
    """Say what kind of event it was."""
    _correct(ledger, as_json, lambda book: book.reclassify(number, kind, reason))


def remap(
    ledger: LedgerArgument,
    number: NumberArgument,
    channels: ChannelsOption = None,
    ct_ratio: RatioOption = None,
    delta_cts: DeltaOption = None,
    neutral: NeutralOption = None,
    voltages: VoltagesOption = None,
    tap: TapOption = None,
    reason: ReasonOption = "",
    as_json: JsonOption = False,
) -> None:
    """Map a recording anew, without its file. That recorder's next files follow.

    --channels replaces the whole mapping. Without it, each option changes only itself.
    """
    mapping = record_map(channels, ct_ratio, delta_cts, neutral, voltages)
    _correct(ledger, as_json, lambda book: book.remap(number, mapping, tap=tap, reason=reason))


def merge(
    ledger: LedgerArgument,
    number: NumberArgument,
    other: Annotated[int, typer.Argument(help="The event that was the same fault.")],
    reason: ReasonOption = "",
    as_json: JsonOption = False,
) -> None:
    """Count two events as one fault, at the worse of them."""
    _correct(ledger, as_json, lambda book: book.merge(number, other, reason))


def split(
    ledger: LedgerArgument,
    number: NumberArgument,
    reason: ReasonOption = "",
    as_json: JsonOption = False,
) -> None:
    """Make one recording of a merged event an event of its own."""
    _correct(ledger, as_json, lambda book: book.split(number, reason))


def undo(
    ledger: LedgerArgument,
    number: NumberArgument,
    reason: ReasonOption = "",
    as_json: JsonOption = False,
) -> None:
    """Take back the latest change to a recording."""
    _correct(ledger, as_json, lambda book: book.undo(number, reason))


def changes(
    ledger: LedgerArgument,
    number: Annotated[int | None, typer.Argument(help="Only those to this recording.")] = None,
    as_json: JsonOption = False,
) -> None:
    """List the changes, with what each replaced."""
    from ampturn.report.history import CHANGE_COLUMNS, change_row
    from ampturn.studies.corrections import list_changes

    found = list_changes(ledger, number)
    if as_json:
        common.print_json({"changes": found})
    elif found:
        common.print_table(CHANGE_COLUMNS, map(change_row, found))
    else:
        typer.echo("There are no changes.")


def _correct(ledger: Path, as_json: bool, correct: Callable[[Corrections], Change]) -> None:
    from ampturn.studies.corrections import correcting
    from ampturn.studies.history_words import change_json

    with correcting(ledger) as book:
        change = change_json(correct(book))
    if as_json:
        common.print_json(change)
    else:
        typer.echo(f"No. {change['number']}: {change['text']}")


for _command in (remove, restore, reclassify, remap, merge, split, undo, changes):
    ledger_app.command()(guarded(_command))
