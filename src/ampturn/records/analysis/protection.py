"""What a record's status channels say that the unit's own protection and breakers did.

They are known by their names: ANSI device numbers, and the usual English, Russian, German and
Chinese words. Only a change within the record counts, since a level may be a contact's rest.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ampturn.records.record import Status

Role = Literal["gas", "differential", "breaker", "trip"]
"""The last is that of any other protection, or a lockout."""

_OWN: tuple[Role, ...] = ("gas", "differential")
_DEVICE = r"(?:(?<![a-z0-9])|(?<=trip)|(?<=tr))"
"""Before an ANSI number."""
_ROLES: dict[Role, str] = {
    "gas": rf"{_DEVICE}63(?!\d)|\bbuch|\bgas|sudden.?press|\b(spr|prd|prv|osr)\b|pressure.?rel"
    r"|oil.?surge|\bгз|газов|предохр\.? клапан|瓦斯|压力释放",
    "differential": rf"{_DEVICE}87(?![\dlbmv])|\b(i|ref|t\dw|x)?p?dif|ptdf|\bref\d?\b"
    r"|(?<!\d)64(ref|r|t)|\bд[зт][то]\b|\bдиф|差动",
    "breaker": rf"{_DEVICE}52(?!\d)|breaker|\bcb\d*\b|\bрп[ов]\b|выключател|断路器",
    "trip": rf"{_DEVICE}86(?!\d)|lock.?out|\btrip|auslös|отключение|跳闸",
}
_NUMBERED_INPUT = (
    r"\b(d[io]|b[io]|in|out|(in|out)put|ch|channel|status|signal|bit|binary|led|relay) ?\d+$"
)
_OTHER_PLANT = r"sf6|volt|freq|angle|sync|gas.*\b(low|cb\d*|density)|\b(line|bus)"
_TRIP = r"trip|operat|activated|\bop\b|срабат|откл|动作"
_BLOCK = r"\bbl(oc)?k|бло|闭锁|superv|circuit|coil|fail"
_NO_TRIP = (
    r"bl(oc)?k|\d(bl|hb|hr|b)\d?\b|harm|inrush|restr\b|\b[25](nd|th|h)|pick|\bpu\b|start|\bstr\b"
    r"|enab|activ|test|reset|\bo\d|87o|\bok\b|health|ready|\bon\b|\boff\b|anreg"
    r"|\bпо\b|пуск|\bки\b|опер\.|на сигнал|启动|投入|压板"
)
_ALARM = r"alarm|\balm\b|warn|сигнал|轻瓦斯|告警"


@dataclass(frozen=True)
class Operation:
    role: Role
    name: str
    time_s: float
    is_alarm: bool

    def describe(self) -> str:
        verb = "changes" if self.role == "breaker" else "operates"
        return f"The status channel {self.name!r} {verb} at t = {self.time_s:.3f} s."


@dataclass(frozen=True)
class Protection:
    operations: tuple[Operation, ...]
    watches_inside: bool
    """Whether the record has a channel for a differential's trip."""

    @classmethod
    def of(cls, statuses: Iterable[Status]) -> Protection:
        operations, watches = [], False
        for status in statuses:
            name = re.sub(r"[_\s]+", " ", status.name.casefold())
            if (role := _role(name)) is None:
                continue
            is_alarm = bool(re.search(_ALARM, name))
            watches |= role == "differential" and not is_alarm and not status.starts_on
            rises = status.changes_s
            if status.starts_on and role != "breaker":  # A trip may be held in from before.
                rises = (0.0,) if role != "trip" and re.search(_TRIP, name) else rises[1:]
            operations += [Operation(role, status.name, time_s, is_alarm) for time_s in rises[:1]]
        return cls(tuple(sorted(operations, key=lambda each: each.time_s)), watches)

    def tripped(self, role: Role) -> bool:
        return any(each.role == role and not each.is_alarm for each in self.operations)

    @property
    def has_operated(self) -> bool:
        return any(each.role in _OWN for each in self.operations)

    @property
    def alarms(self) -> list[Operation]:
        return [each for each in self.operations if each.is_alarm and each.role in _OWN]


def _role(name: str) -> Role | None:
    is_trip = re.search(_TRIP, name) or not re.search(_NO_TRIP, name)
    if not is_trip or any(re.search(no, name) for no in (_NUMBERED_INPUT, _OTHER_PLANT, _BLOCK)):
        return None
    return next((role for role, words in _ROLES.items() if re.search(words, name)), None)
