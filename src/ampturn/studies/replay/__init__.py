"""Replay relay records: what each event did to every disk."""

from ampturn.studies.replay.study import Replay, Replayer, run_replay

__all__ = ["Replay", "Replayer", "run_replay"]
