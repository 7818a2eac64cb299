"""Gain by stretch of spectrum: where a strong signal overloads a radio, it takes its lower gain.

Each gain has a noise model of its own. Levels are reported as if taken at the usual gain, so that a band does not seem
quieter for lying beside a strong signal, but those of two gains are never averaged.
"""

import logging
from collections.abc import Sequence

import numpy as np

from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection import Findings
from sdr_sense.detection.tolerances import TOLERANCES
from sdr_sense.dsp import sample_scale
from sdr_sense.radios import Radio
from sdr_sense.sensing.ledger import Account, Segments
from sdr_sense.sensing.records import Counted, Looks
from sdr_sense.sensing.totals import LEVEL_ROWS, Totals
from sdr_sense.sensing.tunings import ChannelGroup, Visit
from sdr_sense.units import format_hz, format_range

log = logging.getLogger(__name__)

_CALM_S = 600.0  # with nothing that would overload the usual gain, after which a stretch has that again
_NEAR_CLIPPING = 0.7  # of full scale
_MOST_NAMED = 6  # stretches, in the settings


class GainAccount(Account):
    """A segment's levels are those of the gain that it has now.

    A history stores what `run` gains, under the settings that the run began with. So once a segment has levels of
    another gain, they are cancelled in `past`, and the new ones are kept there.
    """

    def __init__(self, radio: str, segments: Segments) -> None:
        super().__init__(radio, segments)
        self.looks_lowered = False  # the gain of the looks that are added next
        self._lowered = np.zeros(len(segments.band), bool)
        self._apart = np.zeros(len(segments.band), bool)

    def set_lowered(self, lowered: np.ndarray) -> None:
        """By segment."""
        outdated = (lowered != self._lowered) & (self.run.level_looks + self.past.level_looks > 0)
        self.past.values[LEVEL_ROWS, outdated] = -self.run.values[LEVEL_ROWS, outdated]
        self._lowered, self._apart = lowered, self._apart | outdated

    def add(self, looks: Looks, columns: np.ndarray, unbiased: bool, continued: np.ndarray | None) -> Counted | None:
        other_gain = self._lowered[columns] != self.looks_lowered
        withheld = other_gain | self._apart[columns]
        if not np.count_nonzero(withheld):
            return super().add(looks, columns, unbiased, continued)
        held = columns[withheld]
        before = self.run.values[LEVEL_ROWS, held]
        counted = super().add(looks, columns, unbiased, continued)
        self.past.values[LEVEL_ROWS, held] += (self.run.values[LEVEL_ROWS, held] - before) * ~other_gain[withheld]
        self.run.values[LEVEL_ROWS, held] = before
        return counted

    def forget(self, expired: Totals) -> None:
        values = expired.values.copy()
        values[LEVEL_ROWS, self._apart] = 0  # they are cancelled already
        super().forget(Totals(values))


class Overloads:
    """The tunings of one radio that need its lower gain. A channel group with any of them takes that gain whole."""

    def __init__(self, radio: Radio, groups: Sequence[ChannelGroup], account: GainAccount) -> None:
        self._radio, self._groups, self._account = radio, groups, account
        self.lowered = np.zeros(len(groups), bool)  # by group
        self._needed_s: dict[Tuning, float] = {}  # when last
        self._ever = np.zeros(len(account.segments.band), bool)

    def lowers(self, visit: Visit) -> bool:
        return bool(self._needed_s) and any(tuning in self._needed_s for tuning in visit)

    def watch(self, tuning: Tuning, capture: Capture, lowered: bool) -> None:
        if (lower := self._radio.lower_gain) is None or capture.samples is None:
            return
        now_s = float(capture.t_s[-1])
        if not lowered and capture.clipped.max() > TOLERANCES.most_clipped:
            if not self._ever.any():
                where = format_hz(tuning.center_hz)
                log.info("A strong signal is near %s, so the gain steps down to %s where needed.", where, lower.setting)
            self._needed_s |= dict.fromkeys(self._all_offsets(tuning), now_s)
            self._apply()
        elif tuning in self._needed_s:
            zero, full_scale = sample_scale(capture.samples.dtype)
            if (float(capture.samples.max()) - zero) / full_scale * 10 ** (lower.drop_db / 20) > _NEAR_CLIPPING:
                self._needed_s[tuning] = now_s
            elif now_s > self._needed_s[tuning] + _CALM_S:
                self._release(tuning, now_s)

    def _release(self, tuning: Tuning, now_s: float) -> None:
        offsets = self._all_offsets(tuning)
        latest_s = max(self._needed_s[each] for each in offsets)
        if now_s <= latest_s + _CALM_S:
            self._needed_s[tuning] = latest_s
            return
        for each in offsets:
            del self._needed_s[each]
        self._apply()

    def _all_offsets(self, tuning: Tuning) -> tuple[Tuning, ...]:
        return next(each for group in self._groups for each in zip(*group.visits, strict=True) if tuning in each)

    def _apply(self) -> None:
        self.lowered = np.array([self.lowers(group.visits[0]) for group in self._groups])
        bands = [band for group in np.flatnonzero(self.lowered).tolist() for band in self._groups[group].bands]
        segments = np.isin(self._account.segments.band, bands)
        self._account.set_lowered(segments)
        self._ever |= segments

    def at_usual_gain(self, found: Findings) -> Findings:
        """The findings of a look at the lower gain, as the usual one would have shown them."""
        assert self._radio.lower_gain
        drop_db, spectrum = self._radio.lower_gain.drop_db, found.spectrum
        spectrum = spectrum._replace(power=spectrum.power * np.float32(10 ** (drop_db / 10)))
        return found._replace(power_db=found.power_db + drop_db, noise_db=found.noise_db + drop_db, spectrum=spectrum)

    @property
    def settings(self) -> dict[str, str | float]:
        """Every stretch that has had the lower gain. That also keeps a history from adding other runs' levels to it."""
        if not self._ever.any() or self._radio.lower_gain is None:
            return {}
        _, low_hz, high_hz = (values[self._ever] for values in self._account.segments)
        order = low_hz.argsort()
        low_hz, high_hz = low_hz[order], np.maximum.accumulate(high_hz[order])
        gaps = np.flatnonzero(low_hz[1:] > high_hz[:-1] + 1)
        names = list(map(format_range, low_hz[[0, *gaps + 1]].tolist(), high_hz[[*gaps, -1]].tolist()))
        more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
        return {"lower_gain": self._radio.lower_gain.setting, "lower_gain_in": ", ".join(names[:_MOST_NAMED]) + more}
