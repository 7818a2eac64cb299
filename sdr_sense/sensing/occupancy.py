"""From the ledger's columns to one estimate for each band. Shares are of the time, from 0 to 1.

For each segment of each radio:

    occupancy = busy_s / known_s                             over all the time watched
    share     = (busy_s + 0.75 unknown_s) / watched_s        over its regime; bands are ranked by this

Known time is idle or busy, and watched time is known or unknown. A regime is the time since the segment's latest change
(`changes.py`). The more independent the looks are, the more `share` weights them by effective samples instead of time.

Columns are then joined by one rule, first the segments of a wide band and then the radios: the worst counts, averaged
with all that do not differ from it significantly. A wide band is busy if any segment is, so separate users add up:

    1 - occupancy = product over segments of (1 - P(busy | no signal extends in from the segment below))
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from sdr_sense.sensing.changes import current_regime, split_score
from sdr_sense.sensing.correlation import correlation_times, effective_samples
from sdr_sense.sensing.ledger import Evidence
from sdr_sense.sensing.totals import Totals, ratio

# What counts as best: the least busy band, the highest rate, or the busiest. A survey is `free` with even coverage.
Goal = Literal["free", "rate", "busy", "survey"]

_Z = 1.96  # for a 95% interval
_UNKNOWN_AS_BUSY = 0.75  # unknown time ranks between idle and busy
_DIFFERENT_G, _DIFFERENT_BY = 6.0, 0.02  # columns disagree if their G and their difference in share pass these
# The longest correlation time that a band borrows from the others: for its rank, and for intervals and `sure`.
_RANKED_TAU_S, _CAUTIOUS_TAU_S = 2.0, 60.0
_CAUTIOUS_FACTOR = 1.5  # the Allan variance reads low until blocks are several bursts long
# Segments are seen moments apart, so under one wide signal they hold at most this many times the samples of one.
_SEGMENT_SAMPLE_GAIN = 2.0


class Estimate(NamedTuple):
    """By column or by band. Shares are from 0 to 1, and NaN where nothing was measured."""

    # Over all the time watched:
    occupancy: np.ndarray
    samples: np.ndarray  # the effective samples behind it
    airtime: np.ndarray
    # Since the latest change:
    share: np.ndarray  # what bands are ranked by: the busy share, with unknown time allowed for
    share_samples: np.ndarray  # the effective samples behind it
    cautious_samples: np.ndarray  # the same, at the longest correlation time that the other bands make plausible
    idle: np.ndarray  # the share of the time with this verdict
    unknown: np.ndarray
    regime_s: np.ndarray  # the time watched since that change
    change: np.ndarray  # the change in share: positive is for the worse, and 0 means that it never changed
    tau_s: np.ndarray  # the correlation time
    # Over all looks:
    looks: np.ndarray
    busy_looks: np.ndarray
    unknown_looks: np.ndarray
    strong_looks: np.ndarray
    idle_rate_bps: np.ndarray
    power_db: np.ndarray
    noise_db: np.ndarray
    snr_db: np.ndarray


_OVERALL_SHARES, _REGIME_SHARES = ("occupancy", "airtime"), ("share", "idle", "unknown")
_SAMPLES = ("samples", "share_samples", "cautious_samples")
_COUNTS = ("looks", "busy_looks", "unknown_looks", "strong_looks")


class Disagreement(NamedTuple):
    """Two radios that differ significantly about a band."""

    band: int
    radio: str  # the one that counts
    share: float
    other_radio: str
    other_share: float


def wilson(share: np.ndarray, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's 95% interval for a share seen in so many independent samples."""
    middle = (samples * share + _Z**2 / 2) / (samples + _Z**2)
    half = _Z * np.sqrt(samples * share * (1 - share) + _Z**2 / 4) / (samples + _Z**2)
    return np.clip(middle - half, 0, share), np.clip(middle + half, share, 1)


def with_recurring(share: np.ndarray, recurring: np.ndarray | float, changed: np.ndarray) -> np.ndarray:
    """The share to expect over a day, with daily outages that take the share `recurring`.

    A band that has `changed` was measured only since then, so the outages are added. Otherwise its share holds them.
    """
    return np.maximum(share, recurring + (1 - recurring) * share * changed)


def estimate(evidence: Sequence[Evidence], bands: int, goal: Goal) -> tuple[Estimate, list[Disagreement]]:
    """Each band's estimate from all radios. A band that is outside every radio's range has no samples."""
    by_radio = [_estimate_for_radio(of_radio, goal) for of_radio in evidence]
    band_of = np.concatenate([np.unique(of_radio.segments.band) for of_radio in evidence])
    found = Estimate(*np.hstack(by_radio))
    disagreements = []
    if len(evidence) > 1:
        radio_of = np.repeat([of_radio.radio for of_radio in evidence], [len(part.looks) for part in by_radio])
        order = np.argsort(band_of, kind="stable")
        band_of, radio_of = band_of[order], radio_of[order]
        columns = Estimate(*np.array(found)[:, order])
        found, worst, differs = _join_columns(columns, band_of, most_sample_gain=len(evidence))
        disagreements = [
            Disagreement(int(band_of[k]), radio_of[worst[k]], columns.share[worst[k]], radio_of[k], columns.share[k])
            for k in np.flatnonzero(differs)
        ]
    by_band = np.zeros((len(Estimate._fields), bands))
    by_band[:, np.unique(band_of)] = found
    return Estimate(*by_band), disagreements


def _estimate_for_radio(evidence: Evidence, goal: Goal) -> Estimate:
    """By band, for the bands in its range."""

    def lost_s(totals: Totals) -> np.ndarray:
        """The time in which the segment did not serve the goal."""
        return totals.watched_s - totals.busy_s if goal == "busy" else totals.busy_s + totals.unknown_s

    totals, band_of = evidence.totals, evidence.segments.band
    regime, change, tau_s = current_regime(evidence, lost_s, _RANKED_TAU_S)
    own_s, borrowed_s = correlation_times(totals, evidence.outages)
    cautious_s = _CAUTIOUS_FACTOR * np.maximum(own_s, np.minimum(borrowed_s, _CAUTIOUS_TAU_S))
    samples = effective_samples(regime.samples, regime.watched_s, tau_s)

    # Looks far apart in terms of tau are best weighted equally, and close ones by the time that they stand for.
    unknown_weight = 0 if goal == "busy" else _UNKNOWN_AS_BUSY
    by_time = ratio(regime.busy_s + unknown_weight * regime.unknown_s, regime.watched_s, 0.0)
    by_sample = ratio(regime.busy_samples + unknown_weight * regime.unknown_samples, regime.samples, 0.0)
    independence = ratio(samples, regime.samples, 0.0)  # n_eff / n
    share = by_time + independence * (by_sample - by_time)
    if goal != "busy":
        share = with_recurring(share, evidence.recurring, change != 0)

    kish_samples = ratio(totals.known_s**2, totals.weight_s2, 0.0)  # Kish's effective sample size
    found = Estimate(
        occupancy=ratio(totals.busy_s, totals.known_s).clip(0, 1),
        samples=effective_samples(kish_samples, totals.known_s, cautious_s),
        airtime=ratio(totals.airtime_s, totals.known_s),
        share=share.clip(0, 1),
        share_samples=samples,
        cautious_samples=effective_samples(regime.samples, regime.watched_s, cautious_s),
        idle=ratio(regime.known_s - regime.busy_s, regime.watched_s, 0.0),
        unknown=ratio(regime.unknown_s, regime.watched_s, 0.0),
        regime_s=regime.watched_s,
        change=change,
        tau_s=tau_s,
        looks=totals.looks,
        busy_looks=totals.busy_looks,
        unknown_looks=totals.unknown_looks,
        strong_looks=totals.strong_looks,
        idle_rate_bps=ratio(totals.idle_rate_bps, totals.looks - totals.busy_looks - totals.unknown_looks, 0.0),
        power_db=ratio(totals.power_db, totals.level_looks),
        noise_db=ratio(totals.noise_db, totals.level_looks),
        snr_db=ratio(totals.snr_db, totals.signal_looks),
    )
    has_wide_bands = not np.all(np.diff(band_of))
    return _join_segments(found, band_of, totals, regime) if has_wide_bands else found


def _join_columns(
    columns: Estimate, band_of: np.ndarray, most_sample_gain: float
) -> tuple[Estimate, np.ndarray, np.ndarray]:
    """Join the columns of each band; `band_of` must be sorted.

    Returns the estimate by band, and for each column its band's worst column and whether it differs from that.
    """
    firsts = np.flatnonzero(np.diff(band_of, prepend=-1))
    sizes = np.diff(firsts, append=len(band_of))
    # The worst column has the highest lower bound on its share. More samples break a tie.
    lower_bound = wilson(columns.share, columns.share_samples)[0] + 1e-9 * columns.share_samples
    worst = np.repeat(np.lexsort((lower_bound, band_of))[firsts + sizes - 1], sizes)
    score = split_score(columns.share, columns.share_samples, columns.share[worst], columns.share_samples[worst])
    differs = (score > _DIFFERENT_G) & (columns.share[worst] - columns.share > _DIFFERENT_BY)

    def total(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.nan_to_num(values), firsts)

    def mean(values: np.ndarray, samples: np.ndarray, otherwise: float) -> np.ndarray:
        weight = samples * (~differs & np.isfinite(values))
        return ratio(total(weight * values), total(weight), otherwise)

    joined = {name: values[worst[firsts]] for name, values in columns._asdict().items()}
    joined |= {name: mean(getattr(columns, name), columns.samples, np.nan) for name in _OVERALL_SHARES}
    joined |= {name: mean(getattr(columns, name), columns.share_samples, 0.0) for name in _REGIME_SHARES}
    joined |= {name: total(getattr(columns, name)) for name in _COUNTS}
    # The columns watch the same air, so their samples add up only to T / (2 tau), and to a multiple of the worst's.
    samples_in_time = ratio(joined["regime_s"], 2 * joined["tau_s"], np.inf)
    for name in _SAMPLES:
        most = np.minimum(samples_in_time, most_sample_gain * joined[name])
        pooled = np.minimum(total(~differs * getattr(columns, name)), most)
        joined[name] = np.maximum(joined[name], pooled)
    return Estimate(**joined), worst, differs


def _join_segments(parts: Estimate, band_of: np.ndarray, totals: Totals, regime: Totals) -> Estimate:
    """From one radio's segments to its bands. Rates and powers add."""
    firsts = np.flatnonzero(np.diff(band_of, prepend=-1))
    joined = _join_columns(parts, band_of, _SEGMENT_SAMPLE_GAIN)[0]

    def of_other_users(sums: Totals) -> np.ndarray:
        """By how much the occupancy from the product above exceeds that of the busiest segment."""
        starts_here = ratio(sums.busy_s - sums.continued_s, sums.known_s - sums.continued_s, 0.0)
        any_busy = 1 - np.multiply.reduceat(1 - starts_here, firsts)
        busiest = np.maximum.reduceat(ratio(sums.busy_s, sums.known_s, 0.0), firsts)
        return np.maximum(any_busy - busiest, 0)

    def added_db(levels_db: np.ndarray) -> np.ndarray:
        return 10 * np.log10(np.add.reduceat(10 ** (levels_db / 10), firsts))

    others, others_lately = of_other_users(totals), of_other_users(regime)
    all_seen = np.minimum.reduceat(parts.share_samples > 0, firsts)
    return joined._replace(
        occupancy=np.minimum(joined.occupancy + others, 1),
        share=np.minimum(joined.share + others_lately, 1),
        idle=np.maximum(joined.idle - others_lately, 0),
        share_samples=joined.share_samples * all_seen,
        idle_rate_bps=np.add.reduceat(parts.idle_rate_bps, firsts),
        power_db=added_db(parts.power_db),
        noise_db=added_db(parts.noise_db),
        **{name: np.maximum.reduceat(getattr(parts, name), firsts) for name in _COUNTS},
    )
