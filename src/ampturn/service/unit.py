"""A unit in service: its ledger, its watched folder and its live stream, safe across threads."""

import logging
import re
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from ampturn.design.parts import Tap
from ampturn.errors import AmpturnError, InputError
from ampturn.fem.models import WITH_RETURN
from ampturn.loads.envelope import Envelope
from ampturn.progress import watching_waits
from ampturn.records.comtrade_data import partner
from ampturn.records.ledger import Ledger, LedgerBusyError
from ampturn.records.reading import find_records
from ampturn.records.record_map import ChannelMap, RecordMap
from ampturn.results import Array
from ampturn.studies.batch import Batch, replay_all, required_records
from ampturn.studies.history import History, history_of
from ampturn.studies.ledger_basis import own_replayer, recording, refreshed, replayer_for
from ampturn.studies.monitor import Monitor
from ampturn.studies.replay import Replayer
from ampturn.studies.replay.mapping import as_record_map
from ampturn.studies.taps import inrush_taps
from ampturn.studies.unit import Unit, open_unit, twin_for
from ampturn.twin import Twin

_SHOWN = 20
_STALE_S = 3.0
_WAIT_SHOWN_S = 1.0
"""A wait is announced several times within this, for as long as it lasts."""


class UnitInService:
    """Keeps `unit.ledger` in `folder`, and replays each record that appears in its `inbox`."""

    def __init__(self, unit: Unit, folder: Path, simulated: bool = False) -> None:
        self.name, self.simulated = folder.name, simulated
        self.ledger, self.inbox = folder / "unit.ledger", folder / "inbox"
        unit = open_unit(unit)
        with recording(self.ledger, unit, keep_saved=True) as (replayer, ledger):
            served = replayer_for(ledger, ledger.settings, unit)
            self._replayer = replayer
            self._served = replayer if served.basis == replayer.basis else served
        self.twin = self._served.models.twin()
        self.stopping = threading.Event()
        """Once set, it ends every wait for the ledger."""
        self._waited = "", -np.inf
        self._ledger_stamp = _stamp(self.ledger)
        self.inbox.mkdir(exist_ok=True)
        self.solving = threading.RLock()
        """Held by whatever may use the twin's solver."""
        self._monitor: Monitor | None = None
        self._watching, self._feeder, self._fed_at = threading.Lock(), threading.Lock(), -np.inf
        self._inrush_twins: dict[str, Twin] = {}
        self._energising = threading.Lock()
        self._seen: dict[Path, tuple[Any, ...]] = {}
        self._replayed: dict[Path, tuple[Any, ...]] = {}
        self._failures: dict[Path, str] = {}

    def describe(self) -> dict[str, Any]:
        """What a page needs to draw the unit."""
        design = self.twin.design
        return {
            "id": self.name,
            "name": design.name,
            "simulated": self.simulated,
            "model": self.twin.model,
            "sides": [t.name for t in design.terminals if not t.buried],
            "phases": design.phases,
            "limb_width_m": design.core.limb_width_m,
            "window_height_m": design.core.window_height_m,
            "windings": [
                {
                    key: getattr(w, key)
                    for key in (
                        "name",
                        "inner_radius_m",
                        "outer_radius_m",
                        "disk_top_m",
                        "disk_bottom_m",
                    )
                }
                for w in design.windings
            ],
        }

    @contextmanager
    def opened(self) -> Iterator[tuple[Replayer, Ledger]]:
        """The ledger, under the design, model and curve that it has now.

        The service never changes those while it runs, so it never undoes `history --save`.
        """
        with self.solving, watching_waits(self._wait), Ledger(self.ledger) as ledger:
            self._replayer = own_replayer(ledger, self.twin, self._replayer)
            yield self._replayer, ledger

    def replay(
        self,
        paths: Sequence[Path],
        channels: ChannelMap | RecordMap | None = None,
        *,
        ct_ratios: Mapping[str, float] | None = None,
        tap: Tap | None = None,
        recorder: str = "",
    ) -> Batch:
        """Replay records into the ledger, with the options of `run_batch`."""
        recorders = dict.fromkeys(required_records(paths), recorder)
        return self._replay(recorders, as_record_map(channels, ct_ratios), tap)

    def scan(self) -> None:
        """Replay the inbox's new and changed records, once they have held still for one scan.

        One that failed is tried again if the ledger was at fault, or has changed since and so
        may have learnt its mapping.
        """
        with self.solving:
            seen, self._seen = self._seen, {p: _stamp(p) for p in find_records([self.inbox])}
            if (stamp := _stamp(self.ledger)) != self._ledger_stamp:
                self._ledger_stamp = stamp
                self._replayed = {
                    p: s for p, s in self._replayed.items() if p not in self._failures
                }
            ready = [p for p, s in self._seen.items() if seen.get(p) == s != self._replayed.get(p)]
            recorders = {path: self._recorder_of(path) for path in ready}
            try:
                batch = self._replay(recorders, RecordMap()) if ready else Batch()
            except AmpturnError as error:
                failed = [{"record": str(path), "error": str(error)} for path in ready]
                batch = Batch(failures=failed, to_retry=ready)
            done = set(ready) - set(batch.to_retry)
            self._replayed = {
                p: s for p, s in self._seen.items() if p in done or self._replayed.get(p) == s
            }
            self._failures = {
                p: why for p, why in self._failures.items() if p in self._seen and p not in ready
            } | {Path(failure["record"]): failure["error"] for failure in batch.failures}

    def _recorder_of(self, path: Path) -> str:
        """A folder in the inbox names the recorder of the files in it."""
        first, *rest = path.relative_to(self.inbox).parts
        return first if rest else ""

    def _replay(
        self, recorders: Mapping[Path, str], mapping: RecordMap, tap: Tap | None = None
    ) -> Batch:
        with self.opened() as (replayer, ledger):
            refreshed(ledger, replayer, ledger.stale(replayer.basis), save=True)
            return replay_all(replayer, ledger, recorders, mapping, tap)

    def _wait(self, why: str) -> None:
        if self.stopping.is_set():
            raise LedgerBusyError(f"The service stopped while it waited for {self.ledger}.")
        if time.monotonic() - self._waited[1] > _WAIT_SHOWN_S:
            logging.getLogger(__name__).warning(why)
        self._waited = why, time.monotonic()

    @contextmanager
    def energising(self, side: str) -> Iterator[Twin]:
        """The twin of this side's inrush: the unit's own, or one that takes seconds to build."""
        design = self.twin.design
        with self._energising:
            if (side := design.terminal(side).name) not in self._inrush_twins:
                self._inrush_twins[side] = (
                    self.twin
                    if self.twin.gives_inrush_of(side)
                    else twin_for(
                        design, WITH_RETURN.name, inrush_taps(design, side)[0], energised=side
                    )
                )
            with self.solving:
                yield self._inrush_twins[side]

    def history(self) -> History:
        with self.opened() as (replayer, ledger):
            return history_of(ledger, replayer)

    def notes(self) -> list[str]:
        """Whether the ledger, as last seen, follows another design or model than the one served."""
        ours, its = self._served.settings, self._replayer.settings
        differing = " and ".join(key for key in ("design", "model") if ours[key] != its[key])
        note = (
            f"The ledger keeps its own {differing}, which records follow; streams and sliders "
            "follow the served one. `ampturn history LEDGER --unit UNIT --save` changes it."
        )
        return [note] * bool(differing)

    @contextmanager
    def streaming(
        self,
        sides: Sequence[str],
        rate_hz: float,
        alarm_mpa: float | None = None,
        tap: Tap | None = None,
    ) -> Iterator[int]:
        """Be the unit's one feed. With the last feed's sides, rate and tap, it carries on.

        Yields how many samples came before.
        """
        if not self._feeder.acquire(blocking=False):
            raise InputError(f"{self.name} already has a stream. Close that one first.")
        try:
            new = Monitor(
                self.twin, sides, rate_hz, tap=tap, curve=self._replayer.curve, alarm_mpa=alarm_mpa
            )
            with self._watching:
                if self._monitor is None or self._monitor.format != new.format:
                    self._monitor = new
                self._monitor.alarm_mpa = new.alarm_mpa
            yield self._monitor.samples
        finally:
            self._feeder.release()

    def push(self, block: Mapping[str, Any] | bytes) -> dict[str, Any]:
        """Currents by side, or little-endian float32 rows of each side's phases in turn."""
        with self._watching:
            monitor = self._monitor
            assert monitor is not None
            if isinstance(block, bytes):
                shape = len(monitor.sides), self.twin.design.phases
                if len(block) % (4 * shape[0] * shape[1]):
                    raise InputError(
                        f"A block of {len(block)} bytes is not rows of {np.prod(shape)} float32."
                    )
                rows = np.frombuffer(block, "<f4").reshape(-1, *shape)
                block = dict(zip(monitor.sides, rows.swapaxes(0, 1), strict=True))
            alarms, self._fed_at = monitor.push(block), time.monotonic()
            return {"samples": monitor.samples, "alarms": list(map(asdict, alarms))}

    def live(self) -> dict[str, Any]:
        """The stream's state, the inbox's failures, and a stamp that changes with the ledger."""
        why, waited_at = self._waited
        is_waiting = time.monotonic() - waited_at < _WAIT_SHOWN_S
        state = {
            "ledger_stamp": str(_stamp(self.ledger)),
            "waiting": why.replace(str(self.inbox.parent), self.name) if is_waiting else None,
            "inbox_failures": [
                why.replace(str(self.inbox.parent), self.name)
                for why in list(self._failures.values())[:_SHOWN]
            ],
        }
        with self._watching:
            if (monitor := self._monitor) is None:
                return state | {"stream": None}
            stream = {
                "is_live": time.monotonic() - self._fed_at < _STALE_S,
                "time_s": monitor.samples / monitor.rate_hz,
                "tap": monitor.twin.design.tap if monitor.twin.design.taps else None,
                "alarm_mpa": monitor.alarm_mpa,
                "alarms": list(map(asdict, list(monitor.alarms)[-_SHOWN:])),
                "hoop_stress_mpa": in_mpa(monitor.hoop_stress_pa),
                "peak_hoop_stress_mpa": peak_hoop_mpa(monitor.peaks),
                "windings": monitor.peaks.windings(),
                "fatigue_damage": max(float(damage.max()) for damage in monitor.damage.values()),
            }
        return state | {"stream": stream}


def in_mpa(by_winding: Mapping[str, Array]) -> dict[str, Any]:
    return {name: (pa.astype(float) / 1e6).round(5).tolist() for name, pa in by_winding.items()}


def peak_hoop_mpa(peaks: Envelope) -> dict[str, Any]:
    return in_mpa({name: peak.value for name, peak in peaks.hoop_stress_pa().items()})


def units_in_service(
    units: Sequence[str],
    folder: Path,
    simulated: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> list[UnitInService]:
    """Each unit gets the folder within `folder` that is named like its file."""
    names = [re.sub(r"[^\w-]+", "-", Path(unit).stem).lower() for unit in units]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"Two units would share the folder {twice}. Give their files other names.")
    opened = [open_unit(unit, settings) for unit in units]
    return [
        UnitInService(u, folder / name, simulated) for u, name in zip(opened, names, strict=True)
    ]


def _stamp(path: Path) -> tuple[Any, ...]:
    """Sizes and times of a record's files."""
    stamps = []
    with suppress(OSError, InputError):
        stamps.append(path.stat())
        if path.suffix.lower() == ".cfg":
            stamps.append(partner(path, ".dat").stat())
    return tuple((stamp.st_size, stamp.st_mtime_ns) for stamp in stamps)
