"""A sensor's radios as a group: they share one clock, execute their requests in parallel, and may be lost.

The radios move in step, so a step lasts as long as its slowest request. Times are in seconds from the start of the run.
"""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.detection import DetectorOptions
from sdr_sense.errors import InputError
from sdr_sense.radios import Radio
from sdr_sense.sensing.receiver import Receiver
from sdr_sense.sensing.records import Event
from sdr_sense.sensing.requests import Request, Response
from sdr_sense.sensing.rewards import Rewards
from sdr_sense.sensing.status import RadioStatus
from sdr_sense.units import format_range, format_time

_IDLE_STEP_S = 0.05  # the length of a step while no radio works


class Fleet:
    def __init__(
        self, radios: Sequence[Radio], bands: Sequence[Band], rewards: Rewards, receiver_type: type[Receiver]
    ) -> None:
        self._first = radios[0]
        if len(radios) > 1 and not all(radio.tunable and radio.live == self._first.live for radio in radios):
            raise InputError("only real radios, or only simulated ones, work together; give a recording on its own")
        names = [radio.name for radio in radios]
        names = [f"{name}#{k}" if names.count(name) > 1 else name for k, name in enumerate(names, 1)]
        receivers = [receiver_type(radio, name, bands, rewards) for radio, name in zip(radios, names, strict=True)]
        outside = np.flatnonzero(~np.any([receiver.in_range for receiver in receivers], axis=0))
        if len(outside):
            raise _out_of_range(bands[outside[0]], len(outside) - 1, self._first)
        self.receivers = [receiver for receiver in receivers if receiver.groups]
        self.started = False
        self.waiting = False  # True while a radio is being waited for
        self._lost: set[Receiver] = set()
        self._losses = dict.fromkeys(self.receivers, 0)  # that have been reported
        self._driver_losses = dict.fromkeys(self.receivers, 0)  # each radio's own count, at the last check
        self._pool = ThreadPoolExecutor(len(self.receivers))

    def start(self, dwell_s: float | None, options: DetectorOptions) -> None:
        self.waiting = True
        try:
            for receiver in self.receivers:
                receiver.start(dwell_s, options)
                if receiver.radio.live:
                    receiver.warm_up()
        finally:
            self.waiting = False
        origin_s = self._first.now_s if self._first.live else 0.0
        for receiver in self.receivers:
            receiver.origin_s = origin_s
        self.started = True

    @property
    def now_s(self) -> float:
        return max(receiver.now_s for receiver in self.receivers) if self.started else 0.0

    @property
    def epoch_s(self) -> float | None:
        return time.time() if self._first.live and not self.started else self.receivers[0].epoch_s

    def healthy(self) -> list[Receiver]:
        return [receiver for receiver in self.receivers if receiver not in self._lost]

    def execute(
        self, requests: Mapping[Receiver, Request], slot: int, most_slots: float, end_s: float
    ) -> list[Response]:
        """Execute the requests in parallel, for at most `most_slots` and until `end_s`. With none, wait a moment."""
        now_s, several = self.now_s, len(self.receivers) > 1
        step_s = max((receiver.cost_s(request) for receiver, request in requests.items()), default=0)

        def execute_one(receiver: Receiver) -> Response:
            request = requests[receiver]
            looks = request.looks
            if several and not receiver.radio.live:  # a simulated radio has a clock of its own
                receiver.radio.wait_until(now_s)
            # A radio with one tuning fills the step with looks, unless it can start on its next retune.
            if several and len(request.visit) == 1 and not receiver.sweep and request.next_hz is None:
                looks += int((step_s - receiver.cost_s(request)) / receiver.look_s)
            if receiver.radio.tunable:
                look_s = receiver.cost_s(request._replace(looks=1)) if receiver.sweep else receiver.look_s
                left_s = max(end_s - now_s, 0)  # a live run may have ended since the request was chosen
                looks = int(min(looks, left_s / look_s + 1))
            if request.visit:
                looks = int(min(looks, most_slots))
            return receiver.execute(request._replace(looks=looks), slot, end_s)

        self.waiting = True
        try:
            if not requests:
                self._first.wait_until(self._first.now_s + _IDLE_STEP_S)
            if several and self._first.live:
                return list(self._pool.map(execute_one, requests))
            return [execute_one(receiver) for receiver in requests]
        finally:
            self.waiting = False

    def event(self, kind: str, t_s: float, message: str, **details: object) -> Event:
        """An event at `t_s`, with its date if the source knows that."""
        epoch_s = self.epoch_s
        return Event(kind, format_time(None if epoch_s is None else epoch_s + t_s), t_s, details, message)

    def health_events(self) -> list[Event]:
        """An event for each radio that has been lost, or has come back, since the last call."""
        events = []
        for receiver in self.receivers:
            # A loss may be over before this check, and then only the radio's count shows it.
            driver_losses = receiver.radio.losses
            working = receiver.radio.healthy and driver_losses == self._driver_losses[receiver]
            self._driver_losses[receiver] = driver_losses
            if working and receiver in self._lost:
                self._lost.remove(receiver)
                state = "back"
            elif not working and receiver not in self._lost:
                self._lost.add(receiver)
                self._losses[receiver] += 1
                state = "lost"
            else:
                continue
            events.append(self.event(f"radio_{state}", self.now_s, f"{receiver.name} is {state}.", radio=receiver.name))
        return events

    def status(self) -> tuple[RadioStatus, ...]:
        return tuple(
            RadioStatus(
                radio=receiver.name,
                healthy=receiver not in self._lost,
                losses=self._losses[receiver],
                failed_captures=receiver.failed_captures,
                settings=receiver.radio.settings | receiver.overloads.settings,
            )
            for receiver in self.receivers
        )

    def close(self) -> None:
        self._pool.shutdown()


def _out_of_range(band: Band, others: int, radio: Radio) -> InputError:
    ranges = ", ".join(format_range(*range_hz) for range_hz in radio.ranges_hz[:6])
    way_out = "choose bands inside that range"
    if radio.shift_hz:
        way_out += ", or check the sign of --shift, which is the frequency at the antenna less the radio's"
    elif radio.live and band.high_hz <= radio.ranges_hz[0][0]:
        way_out += ", or for shortwave give --shift with an upconverter, or --direct-sampling with an RTL-SDR"
    covers = "can tune" if radio.tunable else "recorded"
    and_others = f", and so are {others} more" if others else ""
    return InputError(
        f"band {band.name} ({format_range(band.low_hz, band.high_hz)}) is outside what {radio.name} "
        f"{covers} ({ranges}){and_others}; {way_out}"
    )
