"""The ampturn command."""

import gc
from importlib import import_module
from typing import Annotated

import typer

from ampturn import __version__
from ampturn.cli.common import guarded
from ampturn.cli.ledger import ledger_app

_MODULES = ("fault", "design", "assess", "inrush", "records", "learn")

# Plain help starts twice as fast as Rich's.
app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"ampturn {__version__}")
        raise typer.Exit


@app.callback()
def _ampturn(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """An electromagnetic twin of a power transformer. Start with `ampturn demo`.

    Exit status: 0 done, 1 a failed withstand check or an internal fault, 2 bad input.
    """


for _name in _MODULES:
    _module = import_module(f"ampturn.cli.{_name}")
    for _command in _module.COMMANDS:
        _word = _command.__name__.removesuffix("_")  # A keyword of Python's ends in one.
        app.command(_word, cls=getattr(_module, "COMMAND_CLASS", None))(guarded(_command))
app.add_typer(ledger_app, name="ledger")


def main() -> None:
    # Imports make many objects and no garbage; searching them takes a tenth of a short command.
    gc.set_threshold(100_000)
    app()
