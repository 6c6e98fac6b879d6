"""What a record's status channels say that the unit's own protection and breakers did.

They are known by their names: ANSI device numbers, and the usual English, Russian, German and
Chinese words. Only a change within the record counts, since a level may be a contact's rest.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ampturn.records.record import Status

Role = Literal["gas", "differential", "breaker"]

_ROLES: dict[Role, str] = {
    "gas": r"(?<![a-z0-9])63(?!\d)|buch+h?olz|\bgas|sudden.?press|\bspr\b|\bprd\b|pressure.?rel"
    r"|\bгз|газов|предохр\.? клапан|瓦斯|压力释放",
    "differential": r"(?<![a-z0-9])87(?![\dlbmv])|\bp?dif|\bref\b|\brefpdif|(?<!\d)64(ref|r|t)"
    r"|\bд[зт][то]\b|\bдиф|差动",
    "breaker": r"(?<![a-z0-9])52(?!\d)|breaker|\bcb\d*\b|\bр?п[ов]\b(?! д)|выключател|断路器",
}
_NO_TRIP = (
    r"bl(oc)?k|\d(bl|hb|hr|b)\d?\b|harm|inrush|restr|\b[25](nd|th|h)|pick|\bpu\b|start|\bstr\b|enab"
    r"|activ|test|superv|fail|reset|\bo\d|87o|\bok\b|health|ready|\bon\b|\boff\b|\b(line|bus)|anreg"
    r"|\bпо\b|пуск|блок|\bки\b|опер\.|на сигнал|启动|闭锁|投入|压板"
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
            role = next((role for role, words in _ROLES.items() if re.search(words, name)), None)
            is_trip = re.search(r"trip|срабат|откл|动作", name) and not re.search(
                r"bl(oc)?k|бло", name
            )
            if role is None or (re.search(_NO_TRIP, name) and not is_trip):
                continue
            is_alarm = bool(re.search(_ALARM, name))
            watches |= role == "differential" and not is_alarm and not status.starts_on
            rises = status.changes_s[status.starts_on and role != "breaker" :]
            if is_trip and status.starts_on and role != "breaker":  # An earlier trip, held in.
                rises = (0.0,)
            operations += [Operation(role, status.name, time_s, is_alarm) for time_s in rises[:1]]
        return cls(tuple(sorted(operations, key=lambda each: each.time_s)), watches)

    def tripped(self, role: Role) -> bool:
        return any(each.role == role and not each.is_alarm for each in self.operations)

    @property
    def has_operated(self) -> bool:
        return any(each.role != "breaker" for each in self.operations)

    @property
    def alarms(self) -> list[Operation]:
        return [each for each in self.operations if each.is_alarm and each.role != "breaker"]
