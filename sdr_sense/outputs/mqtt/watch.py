"""Follows every sensor that publishes on a broker. It only listens."""

import logging
import time
from collections import Counter, deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from paho.mqtt.client import Client, MQTTMessage

from sdr_sense.bands import MAX_BANDS
from sdr_sense.errors import InputError
from sdr_sense.outputs.mqtt.address import Address, is_name
from sdr_sense.outputs.mqtt.connection import Connection
from sdr_sense.outputs.mqtt.reading import read_event, read_summary
from sdr_sense.sensing import Event
from sdr_sense.sensing.sites import Site, SiteResults
from sdr_sense.sensing.sites.results import HEARD_WITHIN_S, MOST_ROWS, MOST_SITES, Key, band_keys
from sdr_sense.units import format_seconds

log = logging.getLogger(__name__)

_MOST_EVENTS = 5000  # between two calls of `take`
_QUIET_S = 0.3  # a broker may send what it has retained after its acknowledgement; it is done after this pause
_LOST_S = 2.0  # after this pause, an acknowledgement is asked for again
_CATCH_UP_S = 30.0
_BATCH = 200  # Mosquitto drops whatever goes beyond 1,000 waiting packets, its acknowledgements too


@dataclass
class _Sensor:
    results: SiteResults | None = None
    heard_s: float | None = None  # when those figures were true, on the monotonic clock
    digest: int | None = None  # of the message that they came in
    retained: bool = False  # that message was, so its age rests on the sensor's clock
    offline: bool = False
    fault: str | None = None  # of its latest summary

    def site(self, name: str, now_s: float, connected: bool) -> Site:
        age_s = None if self.heard_s is None else now_s - self.heard_s
        unheard = f"it has not reported for {format_seconds(age_s or 0)}" + ", or its clock is wrong" * self.retained
        reasons = {
            "the broker cannot be reached": not connected,
            "it is offline": self.offline,
            f"its latest summary cannot be used ({self.fault})": self.fault,
            "its radio is lost": self.results and self.results.radio_lost,
            "no figures have come from it": age_s is None,
            unheard: (age_s or 0) > HEARD_WITHIN_S,
        }
        return Site(name, self.results, age_s, next((reason for reason, holds in reasons.items() if holds), None))


class Watch(Connection):
    """With `names`, only those sensors count, and one of them that is missing is silent."""

    meanwhile = "Every site counts as silent, and it is retried."

    def __init__(self, address: Address, names: Sequence[str] = ()) -> None:
        super().__init__(address)
        self._named = set(names)
        self._sensors = {name: _Sensor() for name in names}
        self._edges: Counter[Key] = Counter()  # how many sensors have each band
        self._inbox: dict[tuple[str, str], MQTTMessage] = {}  # by site and leaf, so a flood replaces itself
        self._events: deque[tuple[str, bytes]] = deque(maxlen=_MOST_EVENTS)
        self._awaited: int | None = 0  # the number of the request whose answer ends the retained messages
        self._retained_s = time.monotonic()  # when the latest of them came, or was asked for
        self._owed: dict[str, bool] = {}  # by topic level: whether the broker may have dropped its summary
        self._overfull = self._behind = False  # either way, sites are missing
        self._client.on_unsubscribe = self._on_unsubscribe

    def catch_up(self) -> None:
        """Wait for what the broker has retained."""
        end_s = time.monotonic() + _CATCH_UP_S
        with self._changed:
            while self._connected and (now_s := time.monotonic()) < end_s:
                if self._awaited is None and now_s >= self._retained_s + _QUIET_S:
                    return
                self._remind()
                self._changed.wait(_QUIET_S / 3)
            self._behind = self._connected

    def take(self) -> tuple[bool, list[tuple[str, Event]]]:
        """Read the messages that have come. Returns whether any was about a site's state, and the sites' events."""
        with self._changed:
            self._remind()
            inbox, self._inbox = self._inbox, {}
            events = list(self._events)
            self._events.clear()
        for (name, leaf), message in inbox.items():
            if message.payload:
                self._note(name, leaf, message)
            elif leaf == "summary" and name in self._sensors:  # the retained message has been deleted
                self._forget(name)
        return bool(inbox), [(name, event) for name, payload in events if (event := read_event(payload))]

    def sites(self) -> list[Site]:
        now_s = time.monotonic()
        sites = [sensor.site(name, now_s, self._connected) for name, sensor in self._sensors.items()]
        if self._behind and self._awaited is not None:
            sites.append(Site("(more)", None, None, "the broker is slow to send what it holds"))
        if self._overfull:
            sites.append(Site("(others)", None, None, f"a report takes {MOST_SITES:,} sites; pick some with --site"))
        return sites

    def close(self) -> None:
        self._disconnect(orderly=True)

    def _forget(self, name: str) -> None:
        self._edges -= _edges(self._sensors.pop(name).results)
        if name in self._named:
            self._sensors[name] = _Sensor()

    def _note(self, name: str, leaf: str, message: MQTTMessage) -> None:
        if name not in self._sensors and len(self._sensors) >= MOST_SITES:
            self._overfull = True
            return
        sensor = self._sensors.setdefault(name, _Sensor())
        if leaf == "availability":
            sensor.offline = message.payload != b"online"
            return
        try:
            self._read(sensor, message)
            sensor.fault = None
        except InputError as error:
            if not sensor.fault:
                log.warning("The summary of %s cannot be used (%s), so that site counts as silent.", name, error)
            sensor.fault = str(error)[:200]

    def _read(self, sensor: _Sensor, message: MQTTMessage) -> None:
        digest = hash(payload := bytes(message.payload))
        if message.retain and digest == sensor.digest:  # the broker repeats it after each reconnection
            return
        results, sent = read_summary(payload)
        if not any(row.looks for row in results.rows):  # it is starting, and what it knew before still stands
            return
        if not sensor.results or results.bands != sensor.results.bands:
            self._make_room(sensor.results, results)
        # Only a retained message can be old. One that is dated ahead may be of any age, and must not pass for new.
        waited_s = abs(time.time() - sent.timestamp()) if message.retain and sent else 0
        sensor.results, sensor.digest, sensor.heard_s = results, digest, message.timestamp - waited_s
        sensor.retained = message.retain

    def _make_room(self, old: SiteResults | None, new: SiteResults) -> None:
        edges = self._edges - _edges(old) + _edges(new)
        if len(edges) > MAX_BANDS or edges.total() > MOST_ROWS:
            raise InputError(f"the sites would have over {MAX_BANDS:,} different bands, or {MOST_ROWS:,} in all")
        self._edges = edges

    def _on_ready(self, client: Client) -> None:
        for leaf, qos in (("availability", 0), ("events", 1), ("summary", 0)):
            client.subscribe(f"{self._address.prefix}/+/{leaf}", qos)
        with self._changed:
            self._owed.clear()
            self._ask([])

    def _ask(self, levels: list[str]) -> None:
        """For these sites' retained summaries. The answer to the unsubscription comes behind all that is on its way."""
        topics = [f"{self._address.prefix}/{level}/summary" for level in levels]
        if topics:
            self._client.subscribe([(topic, 0) for topic in topics])
        self._awaited = self._client.unsubscribe(topics or f"{self._address.prefix}/+/advice")[1] or 0
        self._retained_s = time.monotonic()

    def _remind(self) -> None:
        if self._connected and self._awaited is not None and time.monotonic() > self._retained_s + _LOST_S:
            self._ask([])

    def _on_unsubscribe(self, client: Client, _: Any, number: int, *more: Any) -> None:
        with self._changed:
            if number != self._awaited:
                return
            self._awaited, self._retained_s = None, time.monotonic()
            if levels := [level for level, owed in self._owed.items() if owed][:_BATCH]:
                self._owed |= dict.fromkeys(levels, False)
                self._ask(levels)

    def _on_message(self, client: Client, _: Any, message: MQTTMessage) -> None:
        level, leaf = message.topic.split("/")[-2:]
        if not is_name(name := unquote(level)):
            name = ascii(level[:50])
        if self._named and name not in self._named:
            return
        with self._changed:
            self._retained_s = time.monotonic() if message.retain else self._retained_s
            if leaf == "events":
                self._events.extend([] if message.retain else [(name, bytes(message.payload))])
            elif len(self._inbox) < 4 * MOST_SITES or (name, leaf) in self._inbox:
                self._inbox[name, leaf] = message
                if self._awaited is not None:
                    self._owed[level] = leaf == "availability" and self._owed.get(level, True)


def _edges(results: SiteResults | None) -> Counter[Key]:
    return Counter(band_keys(results.bands if results else ()))
