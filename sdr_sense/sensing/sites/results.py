"""Reads one site's summary back into the `Estimate` that `advise` takes.

A summary has a row for each band, from a history or from a broker. What it does not state is worked back:

    idle = (1 - occupancy since the latest change) × (1 - share of unknown looks)
    effective samples = the n at which Wilson's interval has the width that the row gives

Shares run from 0 to 1, times are in seconds, and levels in dB. Arrays have the shape (bands,).
"""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sdr_sense.bands import Band, check_bands
from sdr_sense.sensing.occupancy import Estimate, Goal, with_recurring
from sdr_sense.sensing.patterns import Outage
from sdr_sense.sensing.ranking import NEVER_BUSY, NOT_SEEN, UNKNOWN, WATCH_ONLY
from sdr_sense.sensing.status import UNMEASURED_SNR_DB, BandStatus, Status
from sdr_sense.sensing.totals import ratio

HEARD_WITHIN_S = 180.0  # a site is silent after this: three of a sensor's summaries, or three minutes of a history
MOST_SITES = 2000
MOST_ROWS = 250_000  # bands, added up over the sites
_Z = 1.96  # for a 95% interval

Key = tuple[int, int, int]  # see `band_keys`


def wilson_samples(share: np.ndarray, bound: np.ndarray) -> np.ndarray:
    """The sample size at which Wilson's 95% interval ends at the bound b: n = z² b (1 - b) / (b - share)²."""
    return ratio(_Z**2 * bound * (1 - bound), (bound - share) ** 2, np.inf)


@lru_cache(32)
def _bands(described: tuple[tuple[str, float, float, bool, str], ...]) -> tuple[Band, ...]:
    """Cached, so that the many sites that sense one plan share one tuple."""
    bands = tuple(Band(*band) for band in described)
    check_bands(bands)
    return bands


def band_keys(bands: Sequence[Band]) -> list[Key]:
    """What identifies a band across sites: its edges in whole Hz, and its rank among the bands with those edges."""
    keys: list[Key] = []
    uses: Counter[tuple[int, int]] = Counter()
    for band in bands:
        edges = round(band.low_hz), round(band.high_hz)
        uses[edges] += 1
        keys.append((*edges, uses[edges]))
    return keys


class SiteResults:
    """A site's latest summary. It is converted once, however often the sites are joined."""

    def __init__(self, status: Status) -> None:
        self.rows, self.best = status.bands, status.advice.best
        self.own, self.alarms, self.patterns = status.own, status.alarms, status.patterns
        self.goal: Goal = status.goal
        self.slots, self.unreferenced = status.slots, status.advice.unreferenced
        self.pfa: float = status.settings.get("pfa", 0.01)
        self.radio_lost = not all(radio.healthy for radio in status.radios)
        self.simulated = any("receiver" in radio.settings for radio in status.radios)  # only a simulator has this key
        self.bands = _bands(tuple((r.band, r.low_hz, r.high_hz, r.left_out == WATCH_ONLY, r.note) for r in self.rows))
        self.estimate = np.array(_estimate(self.rows, status.t_s, status.goal))  # (fields, bands)


class Site(NamedTuple):
    name: str
    results: SiteResults | None  # its latest, if it has sent one
    age_s: float | None = None  # of that summary
    silent: str | None = None  # why that summary is not current, if it is not
    outages: Sequence[Outage] = ()  # from its history


def _estimate(rows: Sequence[BandStatus], watched_s: float, goal: Goal) -> Estimate:
    columns = dict(zip(BandStatus._fields, zip(*rows, strict=True), strict=True))

    def column(name: str) -> np.ndarray:
        return np.array(columns[name], float)  # None becomes NaN

    def given(values: np.ndarray, otherwise: np.ndarray | float) -> np.ndarray:
        return np.where(np.isnan(values), otherwise, values)

    left_out = np.array([reason or "" for reason in columns["left_out"]])
    occupancy, low, looks = column("occupancy"), column("occupancy_low"), column("looks")
    changed = np.isfinite(column("changed_s"))
    regime_s = given(column("changed_s"), watched_s)  # the time since the band's latest change
    recent_occupancy = given(column("occupancy_since"), occupancy)
    unknown = np.where(left_out == UNKNOWN, 1.0, ratio(column("unknown_looks"), looks, 0.0).clip(0, 1))
    # Any other reason for leaving a band out at one site leaves it out at all of them.
    usable = np.isin(left_out, ["", WATCH_ONLY, NEVER_BUSY, UNKNOWN])
    idle = usable * (1 - given(recent_occupancy, 1.0)) * (1 - unknown)

    # The effective samples follow from the width of the interval, on the side that is not squeezed by 0 or 1.
    farther_bound = np.where(occupancy < 0.5, column("occupancy_high"), low)
    samples = np.minimum(wilson_samples(occupancy, farther_bound), looks)
    regime_samples = samples * ratio(regime_s, np.maximum(regime_s, watched_s), 1.0)
    seen = (looks > 0) & (left_out != NOT_SEEN)
    # The first release's sensors give neither `samples` nor `forecast`.
    share_samples = seen * given(column("samples"), np.maximum(regime_samples, 1))
    lower_bound = np.where(changed, 0.0, given(low, 0.0))
    unusable = with_recurring(1 - idle, given(column("recurring"), 0.0), changed)
    # A sensor that seeks activity leaves unknown time and daily outages out of its forecast, so they are put back.
    share = np.maximum(given(column("forecast"), unusable), unusable if goal == "busy" else lower_bound)

    # Gains differ between sites, so noise is taken relative to the lowest noise PSD at its site.
    widths_db = 10 * np.log10(column("high_hz") - column("low_hz"))
    lowest_psd_db = np.fmin.reduce(column("noise_db") - widths_db)
    noise_db = column("noise_db") - lowest_psd_db
    active = np.isfinite(column("snr_db")) | (column("active") == 1)
    return Estimate(
        occupancy=occupancy,
        samples=samples * np.isfinite(occupancy),
        airtime=column("airtime"),
        share=share,
        share_samples=share_samples,
        cautious_samples=np.minimum(share_samples, regime_samples),
        idle=idle,
        unknown=unknown,
        regime_s=regime_s,
        change=changed * given(recent_occupancy - occupancy, 1.0),
        tau_s=ratio(regime_s, 2 * share_samples, 0.0),  # from n = T / 2τ
        looks=looks,
        busy_looks=np.zeros(len(rows)),
        unknown_looks=column("unknown_looks"),
        strong_looks=active,
        idle_rate_bps=ratio(given(column("rate_bps"), 0.0), 1 - occupancy, 0.0),
        power_db=column("power_db"),
        noise_db=noise_db,
        snr_db=np.where(active, given(column("snr_db"), UNMEASURED_SNR_DB), np.nan),
    )
