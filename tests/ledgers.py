"""What the tests of ledgers share: a unit, a fault on it, and a ledger to replay into."""

from functools import cache
from pathlib import Path

import numpy as np
from recordings import fault
from typer.testing import CliRunner

from ampturn import build_twin, load_design
from ampturn.cli import app
from ampturn.studies.batch import run_batch
from ampturn.studies.history import run_history

DESIGN = load_design("31mva")
TIMES, LINES, _ = fault(DESIGN, rate_hz=1000, x_ohm=0.5)
HV = {"HV": [1, 2, 3]}
STORED = Path(__file__).parent / "data" / "stored"


@cache
def unit_twin():
    return build_twin(DESIGN)


def scaled(factor, *sides):
    return {side: factor * LINES[side] for side in sides or LINES}


def peak_a(event, winding="HV"):
    """In units of the peak of `LINES`."""
    return round(event["windings"][winding]["peak_current_a"] / np.abs(LINES["HV"]).max(), 1)


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


class Book:
    def __init__(self, path, unit=None):
        self.path, self.unit = path, unit or unit_twin()

    def batch(self, record, *mapping, **options):
        return run_batch(self.unit, [record], *mapping, ledger=self.path, **options)

    def add(self, record, *mapping, **options):
        """The record's status in the ledger, or else why it failed."""
        batch = self.batch(record, *mapping, **options)
        self.last = batch.records[0] if batch.records else None
        return self.last["ledger"]["status"] if self.last else batch.failures[0]["error"]

    def history(self):
        return run_history(self.path, self.unit)

    def events(self):
        return self.history().events()
