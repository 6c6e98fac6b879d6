"""Progress of long loops, and waits. The library is silent until a front end listens."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

Listener = Callable[[Iterable[Any], str, int | None], Iterable[Any]]

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_watcher: ContextVar[Callable[[str], None] | None] = ContextVar("watcher", default=None)


def track[T](items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Yield `items`, and show their progress if someone listens."""
    listener = _listener.get()
    if listener is None:
        return items
    return listener(items, label, len(items) if isinstance(items, Sized) else total)


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Pass every tracked loop through `listener`."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def waiting(why: str) -> None:
    """Say what holds the work up. Call it again and again, for as long as that lasts."""
    if watcher := _watcher.get():
        watcher(why)


@contextmanager
def watching_waits(watcher: Callable[[str], None]) -> Iterator[None]:
    """Tell `watcher` of every wait. It ends one by raising an error."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)
