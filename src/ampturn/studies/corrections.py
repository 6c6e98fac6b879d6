"""Correct a ledger's events. Each correction is logged with what it replaced, and can be undone."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, cast, get_args

from ampturn.design.parts import Tap
from ampturn.errors import InputError
from ampturn.records.analysis.events import Kind
from ampturn.records.channels import ChannelMap, RecordMap
from ampturn.records.ledger import Change, Entry, Ledger
from ampturn.records.ledger.entries import standing
from ampturn.records.ledger.witnesses import as_one_event, stored_lines
from ampturn.studies.history_words import change_json, describe_change
from ampturn.studies.ledger_basis import own_replayer, refreshed
from ampturn.studies.replay.filing import remapped
from ampturn.studies.replay.joining import join_witnesses, joined
from ampturn.studies.replay.mapping import as_record_map, mapping_json, overlaid
from ampturn.studies.replay.recognition import Job
from ampturn.studies.replay.study import Replayer

KINDS: tuple[str, ...] = get_args(Kind)


@contextmanager
def correcting(path: str | Path) -> Iterator[Corrections]:
    """Open a ledger to correct it."""
    with Ledger(path) as ledger:
        yield Corrections(ledger, own_replayer(ledger))


def list_changes(path: str | Path, number: int | None = None) -> list[dict[str, Any]]:
    """The log as JSON data: all of it, or what touched one recording."""
    with Ledger(path) as ledger:
        if number is not None:
            ledger.entry(number)
        return [change_json(c) for c in ledger.changes() if number in (None, *c.numbers)]


class Corrections:
    """Each method is one transaction. `number` is that of any recording of the event."""

    def __init__(self, ledger: Ledger, replayer: Replayer) -> None:
        self._ledger, self._replayer = ledger, replayer

    def remove(self, number: int, reason: str = "") -> Change:
        """The event stays in the file, but no longer counts."""
        with self._ledger.transaction():
            after = [replace(entry, is_removed=True) for entry in self._counted(number)]
            return self._ledger.change("remove", number, after, reason)

    def restore(self, number: int, reason: str = "") -> Change:
        with self._ledger.transaction():
            if not (entry := self._ledger.entry(number)).is_removed:
                raise InputError(
                    f"No. {number} is not removed. To take back another change, use `undo`."
                )
            after = [replace(e, is_removed=False) for e in self._ledger.recordings(entry)]
            return self._with_witnesses(self._ledger.change("restore", number, after, reason))

    def reclassify(self, number: int, kind: str | None, reason: str = "") -> Change:
        """Say what the event was. None, or "auto", leaves that to the evidence again."""
        if kind not in (None, "auto", *KINDS):
            raise InputError(f"The kind is {kind!r}; it must be one of {', '.join(KINDS)} or auto.")
        chosen = cast("Kind | None", None if kind == "auto" else kind)
        with self._ledger.transaction():
            entries = self._counted(number)
            if all(entry.kind == chosen for entry in entries):
                raise InputError(f"No. {number} is already classed as {chosen or 'auto'}.")
            after = [self._reclassed(entry, chosen) for entry in entries]
            return self._ledger.change("reclassify", number, after, reason)

    def remap(
        self,
        number: int,
        channels: ChannelMap | RecordMap | None = None,
        *,
        ct_ratios: Mapping[str, float] | None = None,
        tap: Tap | None = None,
        reason: str = "",
    ) -> Change:
        """Map one recording anew, from the ledger's own copy.

        Given channels replace the whole mapping. Without them, each option changes only itself.
        """
        ledger = self._ledger
        with ledger.transaction():
            self._counted(number)
            entry = ledger.entry(number)
            mapping = overlaid(entry.mapping, as_record_map(channels, ct_ratios))
            tap = entry.given_tap if tap is None else tap
            is_rewired = mapping_json(mapping) != mapping_json(entry.mapping)
            if not is_rewired and tap == entry.given_tap:
                raise InputError(
                    f"No. {number} already has {mapping.describe()}. Give other channels, another "
                    "ratio or another tap."
                )
            name = entry.origin.get("recorder", "")
            job = Job(ledger.record(entry), mapping, tap, entry.kind, name)
            if entry.has_only_currents:
                _require_known_scale(entry, mapping)
            try:
                computed = self._replayer.compute(job)
            except InputError as error:
                if entry.has_only_currents:
                    raise InputError(f"{error} {_ONLY_CURRENTS}") from error
                raise
            fresh = computed.entry
            after = replace(entry, origin=fresh.origin, outcome=fresh.outcome)
            after = remapped(ledger, entry, fresh) if is_rewired else after
            return self._with_witnesses(ledger.change("remap", number, [after], reason))

    def merge(self, number: int, other: int, reason: str = "") -> Change:
        """Two events were one fault."""
        with self._ledger.transaction():
            ours, theirs = self._counted(number), self._counted(other)
            if ours[0].event == theirs[0].event:
                raise InputError(f"No. {number} and no. {other} are already one event.")
            after, notes = joined(ours + theirs, self._reclassed)
            return self._ledger.change("merge", other, after, reason, notes=notes)

    def split(self, number: int, reason: str = "") -> Change:
        """This recording is of another fault than the rest of its event."""
        with self._ledger.transaction():
            entries = self._counted(number)
            if len(entries) == 1:
                raise InputError(f"No. {number} is the only recording of its event.")
            alone = [entry for entry in entries if entry.number == number]
            rest = [entry for entry in entries if entry.number != number]
            after = as_one_event(self._with_own_class(alone))
            after += as_one_event(self._with_own_class(rest))
            return self._ledger.change("split", number, after, reason)

    def undo(self, number: int, reason: str = "") -> Change:
        """Take back the latest change to this recording that still stands."""
        ledger = self._ledger
        with ledger.transaction():
            ledger.entry(number)
            log = standing(ledger.changes())
            if not (own := [change for change in log if number in change.numbers]):
                raise InputError(f"No. {number} has no change to undo.")
            change = own[-1]
            for later in log[log.index(change) + 1 :]:
                if set(later.numbers) & set(change.numbers):
                    raise InputError(
                        f"No. {later.subject}, of the same event, was changed later "
                        f"({later.action}). Undo that first."
                    )
            # The log keeps no results, so today's stand in until they are computed afresh.
            stale = [
                replace(entry, outcome=replace(ledger.entry(entry.number).outcome, basis=""))
                for entry in change.before
            ]
            after = refreshed(ledger, self._replayer, stale)
            notes = [f"It read: {describe_change(change)}"]
            if own[:-1]:
                notes.append(f"Change {own[-2].number} ({own[-2].action}) still stands.")
            undo = ledger.change("undo", number, after, reason, change.number, notes)
            may_match_anew = change.action in ("remove", "remap", "complete")
            return self._with_witnesses(undo) if may_match_anew else undo

    def _with_witnesses(self, change: Change) -> Change:
        """Join what the change has made one fault with another event, and add notes on that."""
        ledger, design = self._ledger, self._replayer.design
        notes = list(change.notes)
        for number in change.numbers:
            if lines := stored_lines(ledger, design, entry := ledger.entry(number)):
                notes += join_witnesses(ledger, design, self._reclassed, entry, lines)
        return replace(change, notes=notes)

    def _reclassed(self, entry: Entry, kind: Kind | None) -> Entry:
        return self._replayer.recomputed(replace(entry, kind=kind), self._ledger.record(entry))

    def _with_own_class(self, entries: list[Entry]) -> list[Entry]:
        """Recordings that part from an event lose a class that only the merge gave them."""
        given = {
            entry.number: entry.kind
            for change in standing(self._ledger.changes())
            if change.action == "reclassify"
            for entry in change.after
        }
        if any(entry.kind == given.get(entry.number) for entry in entries):
            return entries
        return [self._reclassed(entry, None) for entry in entries]

    def _counted(self, number: int) -> list[Entry]:
        """The recordings of an event that is not removed."""
        if (entry := self._ledger.entry(number)).is_removed:
            raise InputError(f"No. {number} is removed. `restore` brings it back.")
        return self._ledger.recordings(entry)


_ONLY_CURRENTS = (
    "This event comes from a ledger of format 1, which kept only the mapped currents. Replay its "
    "file with the right options instead: that replaces it."
)


def _require_known_scale(entry: Entry, mapping: RecordMap) -> None:
    """The stored currents include a ratio, and the file's own was not kept. So a ratio can only
    replace one that a user gave."""
    then = entry.outline["mapped_as"]
    old = {side.casefold(): ratio for side, ratio in then["ct_ratios"].items()}
    new = {side.casefold(): ratio for side, ratio in mapping.ct_ratios.items()}
    was_given = all(old.get(side.casefold(), 1) > 1 for side in then["channels"])
    is_as_then = new == old and mapping_json(mapping)["channels"] == then["channels"]
    if new and not is_as_then and not (was_given and min(new.values()) > 1):
        raise InputError(f"The CT ratio of no. {entry.number} cannot be changed. {_ONLY_CURRENTS}")
