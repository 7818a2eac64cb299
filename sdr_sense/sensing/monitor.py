"""Turns looks into the events that warn the user.

    alarm, alarm_end    Each radio's CUSUM tests (`cusum.py`) find outages, and `alarms.py` joins them into alarms.
    floor_rise          `floor_watch.py` finds a noise floor that has risen and stays up.

Times are in seconds from the start of the run.
"""

from collections.abc import Iterator, Sequence

from sdr_sense.sensing.alarms import Alarms
from sdr_sense.sensing.fleet import Fleet
from sdr_sense.sensing.floor_watch import FloorWatch
from sdr_sense.sensing.receiver import Receiver
from sdr_sense.sensing.records import Event
from sdr_sense.sensing.requests import Response, SegmentLooks
from sdr_sense.sensing.wording import alarm_line, listed

# A pause between looks that is longer than both of these says nothing of when an outage began.
_PAUSE_GAPS, _PAUSE_S = 5, 10.0


class Monitor:
    def __init__(self, fleet: Fleet, alarms: Alarms, names: Sequence[str]) -> None:
        self._fleet = fleet
        self._alarms = alarms
        self._names = names
        self._cusums = dict(zip(fleet.receivers, alarms.cusums, strict=True))
        self._floors = {receiver: FloorWatch() for receiver in fleet.receivers}

    def test_looks(self, receiver: Receiver, seen: SegmentLooks) -> Iterator[float]:
        """Run the CUSUM tests, and yield each time at which an outage begins or ends. Call `alarm_events` at each."""
        longest_gap_s = max(_PAUSE_GAPS * receiver.account.mean_gap_s, _PAUSE_S)
        return self._cusums[receiver].add(seen.looks, seen.columns, longest_gap_s)

    def alarm_events(self, t_s: float) -> Iterator[Event]:
        mean_gap_s = self._fleet.receivers[0].account.mean_gap_s
        for alarm in self._alarms.review(t_s, self._fleet.epoch_s, mean_gap_s):
            kind = "alarm" if alarm.duration_s is None else "alarm_end"
            yield self._fleet.event(kind, t_s, alarm_line(alarm, t_s), **alarm.as_dict())

    def floor_events(self, receiver: Receiver, response: Response) -> Iterator[Event]:
        for tuning, latest_db in response.floor_rises_db:
            risen = self._floors[receiver].risen(tuning, latest_db, receiver.now_s)
            if risen is None:
                continue
            bands, rise_db = risen
            names = [self._names[band] for band in bands]
            message = f"The noise floor under {listed(names)} has risen by {rise_db} dB."
            yield self._fleet.event(
                "floor_rise", self._fleet.now_s, message, radio=receiver.name, bands=names, rise_db=rise_db
            )
