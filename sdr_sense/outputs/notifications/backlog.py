"""Events that wait to be sent, at a rate that a person or a service can bear."""

import math
from collections import Counter, deque
from collections.abc import Sequence
from typing import NamedTuple

from sdr_sense.sensing import Event

# The events that are sent, and their titles.
TITLES = {
    "alarm": "alarm",
    "alarm_end": "alarm over",
    "advice": "new advice",
    "radio_lost": "radio lost",
    "radio_back": "radio back",
    "site_silent": "site silent",
    "site_back": "site back",
}
_KEPT = 1000  # the latest events of a storm; of earlier ones only the count is kept
_QUOTED = 10


class Rate(NamedTuple):
    burst: int  # so many messages can go at once,
    every_s: float  # and after those, one in this time


class Batch(NamedTuple):
    events: Sequence[Event]
    counts: Counter[str]  # by kind, including those that were not kept

    def as_one(self) -> Event:
        last, count = self.events[-1], self.counts.total()
        if count == 1:
            return last
        if last.event == "advice":  # only the latest advice is of any use
            message = f"{last.message} It changed {count:,} times since the last message."
            return last._replace(details=last.details | {"skipped": count - 1}, message=message)
        quoted = _most_telling(self.events)
        kinds = ", ".join(f"{TITLES[kind]}: {number:,}" for kind, number in self.counts.items())
        lines = [f"{count:,} events came close together ({kinds}). Among them:", *(event.message for event in quoted)]
        events = [event.as_dict() | {"message": event.message} for event in self.events]
        details = {"count": count, "counts": dict(self.counts), "events": events}
        return Event("storm", last.time, last.t_s, details, "\n".join(lines))


def _most_telling(events: Sequence[Event]) -> list[Event]:
    """The latest about each thing, with the troubles that have not ended first, and of those the user's own."""
    latest = {repr([event.details.get(key) for key in ("site", "radio", "bands")]): event for event in events}
    return sorted(latest.values(), key=lambda event: (is_good_news(event), not event.details.get("own")))[:_QUOTED]


def is_good_news(event: Event) -> bool:
    return event.event.endswith(("_end", "_back"))


class Backlog:
    """A token bucket. Whenever more events wait than it has tokens, they all go as one message."""

    def __init__(self, rate: Rate) -> None:
        self._rate = rate
        self._full_s = -math.inf  # when the bucket is full again
        self._waiting: deque[tuple[float, Event]] = deque(maxlen=_KEPT)
        self.counts: Counter[str] = Counter()

    def add(self, event: Event, now_s: float) -> None:
        self._waiting.append((now_s, event))
        self.counts[event.event] += 1

    def due_s(self) -> float:
        """When its next message may go."""
        if not self._waiting:
            return math.inf
        return max(self._waiting[0][0], self._full_s - (self._rate.burst - 1) * self._rate.every_s)

    def take(self, now_s: float, whole: bool = False) -> Batch:
        self._full_s = max(self._full_s, now_s)
        tokens = self._rate.burst - (self._full_s - now_s) / self._rate.every_s
        self._full_s += self._rate.every_s
        if whole or self.counts.total() > tokens:
            batch = Batch([event for _, event in self._waiting], self.counts)
            self._waiting.clear()
        else:
            event = self._waiting.popleft()[1]
            batch = Batch([event], Counter([event.event]))
        self.counts = self.counts - batch.counts
        return batch

    def put_back(self, batch: Batch, now_s: float) -> None:
        self._waiting = deque([*((now_s, event) for event in batch.events), *self._waiting], _KEPT)
        self.counts = batch.counts + self.counts
