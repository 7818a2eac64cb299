"""A sensor's radios as a group: one clock, parallel visits, and word of those that are lost or back."""

import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.errors import InputError
from sdr_sense.radios import Radio
from sdr_sense.sensing.receiver import Receiver, Result, Rewards
from sdr_sense.sensing.status import RadioStatus
from sdr_sense.sensing.visits import Visit
from sdr_sense.units import format_range


class Fleet:
    def __init__(self, radios: Sequence[Radio], bands: Sequence[Band], rewards: Rewards) -> None:
        self._first, names = radios[0], [radio.name for radio in radios]
        if len(radios) > 1 and not all(radio.tunable and radio.live == self._first.live for radio in radios):
            raise InputError("only real radios, or only simulated ones, work together; give a recording on its own")
        names = [f"{name}#{k}" if names.count(name) > 1 else name for k, name in enumerate(names, 1)]
        receivers = [Receiver(radio, name, bands, rewards) for radio, name in zip(radios, names, strict=True)]
        outside = np.flatnonzero(~np.any([receiver.reach for receiver in receivers], axis=0))
        if len(outside):
            raise _out_of_reach(bands[outside[0]], len(outside) - 1, self._first)
        self.receivers = [receiver for receiver in receivers if receiver.stops]
        self.started = False
        self.waiting = False  # for a radio
        self._losses = dict.fromkeys(self.receivers, 0)
        self._lost: set[Receiver] = set()
        self._pool = ThreadPoolExecutor(len(self.receivers))

    def start(self, dwell_s: float | None, pfa: float, floor_db: float | None) -> None:
        self.waiting = True
        try:
            for receiver in self.receivers:
                receiver.start(dwell_s, pfa, floor_db)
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

    def unreached(self) -> np.ndarray | None:
        """The bands that only lost radios reach, while others carry on."""
        healthy = self.healthy()
        return ~np.any([receiver.reach for receiver in healthy], axis=0) if self._lost and healthy else None

    def visit(self, visits: Mapping[Receiver, Visit], slot: int, most_looks: int, end_s: float) -> list[Result]:
        """Make the visits side by side. With none to make, let a moment pass."""
        now_s, several = self.now_s, len(self.receivers) > 1

        slot_s = max((receiver.cost_s(visit) for receiver, visit in visits.items()), default=0) if several else 0

        def visit(receiver: Receiver) -> Result:
            if several and not receiver.radio.live:
                receiver.radio.wait_until(now_s)
            # A radio that stays put goes on looking while another retunes.
            spare = int((slot_s - receiver.cost_s(visits[receiver])) / receiver.look_s) if several else 0
            return receiver.visit(visits[receiver], slot, most_looks, end_s, spare)

        self.waiting = True
        try:
            if not visits:
                self._first.wait_until(self._first.now_s + 0.05)
            return list((self._pool.map if several and self._first.live else map)(visit, visits))
        finally:
            self.waiting = False

    def changes(self) -> list[tuple[str, str]]:
        """Each radio that is newly "lost" or "back", by name."""
        changed = [receiver for receiver in self.receivers if receiver.radio.healthy == (receiver in self._lost)]
        for receiver in changed:
            self._lost ^= {receiver}
            self._losses[receiver] += receiver in self._lost
        return [(receiver.name, "lost" if receiver in self._lost else "back") for receiver in changed]

    def status(self) -> tuple[RadioStatus, ...]:
        return tuple(
            RadioStatus(r.name, r not in self._lost, losses, r.failed_captures, r.radio.settings)
            for r, losses in self._losses.items()
        )

    def close(self) -> None:
        self._pool.shutdown()


def _out_of_reach(band: Band, others: int, radio: Radio) -> InputError:
    ranges = ", ".join(format_range(*range_hz) for range_hz in radio.ranges_hz[:6])
    return InputError(
        f"band {band.name} ({format_range(band.low_hz, band.high_hz)}) is outside what {radio.name} "
        f"{'can tune' if radio.tunable else 'recorded'} ({ranges}){f', and so are {others} more' if others else ''}; "
        "choose bands inside that range"
    )
