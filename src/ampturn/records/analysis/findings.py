"""What the analysis of a record has to say, in sentences."""

from dataclasses import dataclass, field


@dataclass
class Findings:
    evidence: list[str] = field(default_factory=list)
    """Why the event is of its kind."""
    notes: list[str] = field(default_factory=list)
    """What was mended or assumed."""
    doubts: list[str] = field(default_factory=list)
    """What keeps it from passing, whatever its loads."""

    def show(self, sentence: str) -> None:
        self.evidence.append(sentence)

    def note(self, sentence: str) -> None:
        self.notes.append(sentence)

    def doubt(self, sentence: str) -> None:
        self.doubts.append(sentence)
