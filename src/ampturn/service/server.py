"""Start the service."""

import re
import socket
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from types import FrameType
from typing import Any

import uvicorn

from ampturn.errors import InputError
from ampturn.service.app import create_app
from ampturn.service.guard import is_loopback
from ampturn.service.simulation import simulate_past
from ampturn.service.unit import UnitInService, units_in_service

MAX_BLOCK_BYTES = 4 << 20

_DEMO_UNITS = ("400mva", "63mva")


def run_server(
    units: Sequence[str],
    *,
    data: Path | None = None,
    host: str = "127.0.0.1",
    port: int = 8750,
    token: str | None = None,
    demo: bool = False,
    settings: Mapping[str, Any] | None = None,
    say: Callable[[str], None] = print,
) -> None:
    """Serve until interrupted. A demonstration keeps its ledgers in a temporary folder."""
    _check(units, data, host, token, demo)
    with ExitStack() as stack:
        listener = stack.enter_context(_listener(host, port))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory())) if demo else data
        served = units_in_service(
            units or _DEMO_UNITS, folder or Path("ampturn-data"), demo, settings
        )
        for unit in served:
            if demo:
                simulate_past(unit)
            say(f"{unit.twin.design.name}: watching {unit.inbox}")
            for note in unit.notes():
                say(note)
        address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        address += "?token=TOKEN" * bool(token)
        say(f"Serving {'SIMULATED currents ' * demo}at {address} (Ctrl-C stops)")
        # The access log is off because a first visit has the token in its address.
        config = uvicorn.Config(
            create_app(served, token),
            log_level="warning",
            access_log=False,
            ws_max_size=MAX_BLOCK_BYTES,
        )
        with suppress(KeyboardInterrupt):
            _Server(config, served).run([listener])


class _Server(uvicorn.Server):
    """It finishes every request before it exits, so Ctrl-C must end their waits for a ledger."""

    def __init__(self, config: uvicorn.Config, units: Sequence[UnitInService]) -> None:
        super().__init__(config)
        self._units = units

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        for unit in self._units:
            unit.stopping.set()
        super().handle_exit(sig, frame)


def _check(
    units: Sequence[str], data: Path | None, host: str, token: str | None, demo: bool
) -> None:
    if token is None and not is_loopback(host):
        raise InputError(
            f"Other machines can reach {host or 'that address'}, so it needs a token. "
            "Set AMPTURN_TOKEN, or give --token."
        )
    if token is not None and not re.fullmatch(r"[\w.~-]{16,}", token, re.ASCII):
        raise InputError("A token is at least 16 letters, digits, dots, hyphens or underscores.")
    if not units and not demo:
        raise InputError("Name the units to serve, or try --demo.")
    if demo and data:
        raise InputError("--demo keeps its simulated events out of real ledgers: leave out --data.")


def _listener(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {error.strerror}. Try another --port."
        ) from error
