"""Gain control by frequency: where a strong signal overloads a radio, it uses its lower gain.

A tuning takes the lower gain as soon as a capture clips. It returns to the usual gain after 10 minutes in which

    (the highest sample, as a share of full scale) × 10^(drop_db / 20)

has stayed under 0.7, where drop_db is the difference between the gains.

Each gain has a noise model of its own. Levels are reported as if taken at the usual gain, so that a band does not seem
quieter for lying beside a strong signal. Even so, levels from the two gains are never averaged.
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
from sdr_sense.sensing.records import Looks, WeightedLooks
from sdr_sense.sensing.totals import LEVEL_ROWS, Totals
from sdr_sense.sensing.tunings import ChannelGroup, Visit
from sdr_sense.units import format_hz, format_range

log = logging.getLogger(__name__)

_CALM_S = 600.0  # the time without a near overload after which a tuning returns to the usual gain
_NEAR_CLIPPING = 0.7  # of full scale
_MOST_NAMED = 6  # frequency ranges, in the settings


class GainAccount(Account):
    """An account in which a segment's levels are only those of the gain that it has now.

    A history stores what is added to `run`, under the settings that the run began with. So once a segment changes gain,
    its levels in `run` are frozen and cancelled by their negative in `past`, and the new levels are added to `past`.
    """

    def __init__(self, radio: str, segments: Segments) -> None:
        super().__init__(radio, segments)
        self.looks_lowered = False  # the gain of the looks that are added next
        self._lowered = np.zeros(len(segments.band), bool)  # each segment's present gain
        self._frozen = np.zeros(len(segments.band), bool)  # its levels in `run` are of an earlier gain

    def set_lowered(self, lowered: np.ndarray) -> None:
        """Set each segment's gain, and cancel the levels of those whose gain has changed."""
        outdated = (lowered != self._lowered) & (self.run.level_looks + self.past.level_looks > 0)
        self.past.values[LEVEL_ROWS, outdated] = -self.run.values[LEVEL_ROWS, outdated]
        self._lowered = lowered
        self._frozen = self._frozen | outdated

    def add(
        self, looks: Looks, columns: np.ndarray, unbiased: bool, continued: np.ndarray | None
    ) -> WeightedLooks | None:
        other_gain = self._lowered[columns] != self.looks_lowered
        withheld = other_gain | self._frozen[columns]
        if not np.count_nonzero(withheld):
            return super().add(looks, columns, unbiased, continued)
        held = columns[withheld]
        before = self.run.values[LEVEL_ROWS, held]
        weighted = super().add(looks, columns, unbiased, continued)
        added = self.run.values[LEVEL_ROWS, held] - before
        self.past.values[LEVEL_ROWS, held] += added * ~other_gain[withheld]  # levels at the wrong gain are dropped
        self.run.values[LEVEL_ROWS, held] = before
        return weighted

    def forget(self, expired: Totals) -> None:
        values = expired.values.copy()
        values[LEVEL_ROWS, self._frozen] = 0  # they are cancelled already
        super().forget(Totals(values))


class Overloads:
    """The tunings of one radio that need its lower gain. A channel group with any of them takes that gain whole."""

    def __init__(self, radio: Radio, groups: Sequence[ChannelGroup], account: GainAccount) -> None:
        self._radio = radio
        self._groups = groups
        self._account = account
        self.lowered = np.zeros(len(groups), bool)  # by group
        self._needed_s: dict[Tuning, float] = {}  # when each lowered tuning last needed the lower gain
        self._ever_lowered = np.zeros(len(account.segments.band), bool)  # by segment

    def lowers(self, visit: Visit) -> bool:
        """Whether this visit is made at the lower gain."""
        return bool(self._needed_s) and any(tuning in self._needed_s for tuning in visit)

    def watch(self, tuning: Tuning, capture: Capture, lowered: bool) -> None:
        """Check a capture for clipping, or if it was taken at the lower gain, for whether that is still needed."""
        lower = self._radio.lower_gain
        if lower is None or capture.samples is None:
            return
        now_s = float(capture.t_s[-1])
        if not lowered and capture.clipped.max() > TOLERANCES.max_clipped:
            if not self._ever_lowered.any():
                where = format_hz(tuning.center_hz)
                log.info("A strong signal is near %s, so the gain steps down to %s where needed.", where, lower.setting)
            self._needed_s |= dict.fromkeys(self._all_offsets(tuning), now_s)
            self._apply()
        elif tuning in self._needed_s:
            zero, full_scale = sample_scale(capture.samples.dtype)
            peak = (float(capture.samples.max()) - zero) / full_scale
            if peak * 10 ** (lower.drop_db / 20) > _NEAR_CLIPPING:
                self._needed_s[tuning] = now_s
            elif now_s > self._needed_s[tuning] + _CALM_S:
                self._release(tuning, now_s)

    def _release(self, tuning: Tuning, now_s: float) -> None:
        """Return to the usual gain, unless the tuning's other offset has needed the lower one lately."""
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
        """Update the gain of each group and segment. `lowered` is replaced, which is how a schedule notices."""
        self.lowered = np.array([self.lowers(group.visits[0]) for group in self._groups])
        bands = [band for group in np.flatnonzero(self.lowered).tolist() for band in self._groups[group].bands]
        segments = np.isin(self._account.segments.band, bands)
        self._account.set_lowered(segments)
        self._ever_lowered |= segments

    def at_usual_gain(self, found: Findings) -> Findings:
        """The findings of a look at the lower gain, as the usual one would have shown them."""
        assert self._radio.lower_gain
        drop_db, spectrum = self._radio.lower_gain.drop_db, found.spectrum
        spectrum = spectrum._replace(power=spectrum.power * np.float32(10 ** (drop_db / 10)))
        return found._replace(power_db=found.power_db + drop_db, noise_db=found.noise_db + drop_db, spectrum=spectrum)

    @property
    def settings(self) -> dict[str, str | float]:
        """The ranges that have had the lower gain. As settings, they keep a history from mixing in other levels."""
        if not self._ever_lowered.any() or self._radio.lower_gain is None:
            return {}
        _, low_hz, high_hz = (values[self._ever_lowered] for values in self._account.segments)
        order = low_hz.argsort()
        low_hz, high_hz = low_hz[order], np.maximum.accumulate(high_hz[order])
        gaps = np.flatnonzero(low_hz[1:] > high_hz[:-1] + 1)
        starts_hz, ends_hz = low_hz[[0, *gaps + 1]], high_hz[[*gaps, -1]]  # of runs of touching segments
        names = list(map(format_range, starts_hz.tolist(), ends_hz.tolist()))
        more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
        return {"lower_gain": self._radio.lower_gain.setting, "lower_gain_in": ", ".join(names[:_MOST_NAMED]) + more}
