"""A sensor's radios as a group: one clock, parallel visits, and word of those that are lost or back."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.detection import DetectorOptions
from sdr_sense.errors import InputError
from sdr_sense.radios import Radio
from sdr_sense.sensing.receiver import Receiver
from sdr_sense.sensing.requests import Request, Result, Rewards
from sdr_sense.sensing.status import RadioStatus
from sdr_sense.units import format_range


class Fleet:
    def __init__(
        self, radios: Sequence[Radio], bands: Sequence[Band], rewards: Rewards, receiver_type: type[Receiver]
    ) -> None:
        self._first, names = radios[0], [radio.name for radio in radios]
        if len(radios) > 1 and not all(radio.tunable and radio.live == self._first.live for radio in radios):
            raise InputError("only real radios, or only simulated ones, work together; give a recording on its own")
        names = [f"{name}#{k}" if names.count(name) > 1 else name for k, name in enumerate(names, 1)]
        receivers = [receiver_type(radio, name, bands, rewards) for radio, name in zip(radios, names, strict=True)]
        outside = np.flatnonzero(~np.any([receiver.reach for receiver in receivers], axis=0))
        if len(outside):
            raise _out_of_reach(bands[outside[0]], len(outside) - 1, self._first)
        self.receivers = [receiver for receiver in receivers if receiver.groups]
        self.started = False
        self.waiting = False  # for a radio
        self._losses = dict.fromkeys(self.receivers, 0)
        self._noticed = dict.fromkeys(self.receivers, 0)  # of the losses that each radio has counted itself
        self._lost: set[Receiver] = set()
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

    def carry_out(
        self, requests: Mapping[Receiver, Request], slot: int, most_slots: float, end_s: float
    ) -> list[Result]:
        """Carry the requests out side by side. With none, let a moment pass."""
        now_s, several = self.now_s, len(self.receivers) > 1
        longest_s = max((receiver.cost_s(request) for receiver, request in requests.items()), default=0)

        def carry_out(receiver: Receiver) -> Result:
            request, looks = requests[receiver], requests[receiver].looks
            if several and not receiver.radio.live:
                receiver.radio.wait_until(now_s)
            # A radio that stays put goes on looking while another retunes. One that knows its next tuning goes there.
            if several and len(request.visit) == 1 and not receiver.sweep and request.then_hz is None:
                looks += int((longest_s - receiver.cost_s(request)) / receiver.look_s)
            if receiver.radio.tunable:
                look_s = receiver.cost_s(request._replace(looks=1)) if receiver.sweep else receiver.look_s
                looks = int(min(looks, (end_s - now_s) / look_s + 1))
            looks = int(min(looks, most_slots)) if request.visit else looks
            return receiver.carry_out(request._replace(looks=looks), slot, end_s)

        self.waiting = True
        try:
            if not requests:
                self._first.wait_until(self._first.now_s + 0.05)
            return list((self._pool.map if several and self._first.live else map)(carry_out, requests))
        finally:
            self.waiting = False

    def changes(self) -> list[tuple[str, str]]:
        """Each radio that is newly "lost" or "back", by name."""
        changed = []
        for receiver in self.receivers:
            # A loss may be over before it is noticed.
            noticed, self._noticed[receiver] = self._noticed[receiver], receiver.radio.losses
            working = receiver.radio.healthy and noticed == self._noticed[receiver]
            changed += [receiver] * (working == (receiver in self._lost))
        for receiver in changed:
            self._lost ^= {receiver}
            self._losses[receiver] += receiver in self._lost
        return [(receiver.name, "lost" if receiver in self._lost else "back") for receiver in changed]

    def status(self) -> tuple[RadioStatus, ...]:
        return tuple(
            RadioStatus(r.name, r not in self._lost, losses, r.failed_captures, r.radio.settings | r.overloads.settings)
            for r, losses in self._losses.items()
        )

    def close(self) -> None:
        self._pool.shutdown()


def _out_of_reach(band: Band, others: int, radio: Radio) -> InputError:
    ranges = ", ".join(format_range(*range_hz) for range_hz in radio.ranges_hz[:6])
    way_out = "choose bands inside that range"
    if radio.shift_hz:
        way_out += ", or check the sign of --shift, which is the frequency at the antenna less the radio's"
    elif radio.live and band.high_hz <= radio.ranges_hz[0][0]:
        way_out += ", or for shortwave give --shift with an upconverter, or --direct-sampling with an RTL-SDR"
    return InputError(
        f"band {band.name} ({format_range(band.low_hz, band.high_hz)}) is outside what {radio.name} "
        f"{'can tune' if radio.tunable else 'recorded'} ({ranges}){f', and so are {others} more' if others else ''}; "
        f"{way_out}"
    )
