"""From the ledger's columns to one estimate for each band.

Columns are joined by one rule, for the segments of a wide band and then for radios: the worst counts, together with
all that do not differ from it beyond chance. A wide band is busy if any part is, so users in different segments add:

    1 - occupancy = product over segments of (1 - P(busy | no signal reaches in from the segment below))
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from sdr_sense.sensing.changes import current_regime, split_score
from sdr_sense.sensing.correlation import correlation_times, effective_samples
from sdr_sense.sensing.ledger import Evidence
from sdr_sense.sensing.totals import Totals, ratio

Goal = Literal["free", "rate", "busy", "survey"]

_Z = 1.96
_UNKNOWN_AS_BUSY = 0.75  # unknown time ranks between idle and busy
_DIFFERENT_G, _DIFFERENT_BY = 6.0, 0.02  # columns disagree beyond chance, and by enough to matter
# The longest correlation time that a band borrows from the others: to be ranked by, and to be sure by.
_RANKED_TAU_S, _CAUTIOUS_TAU_S = 2.0, 60.0
_CAUTION = 1.5  # the Allan variance reads low until blocks are several bursts long


class Estimate(NamedTuple):
    """By column or by band. Shares are from 0 to 1, and NaN where nothing was measured."""

    # Over all the time watched:
    occupancy: np.ndarray
    samples: np.ndarray  # effective ones behind it
    airtime: np.ndarray
    # Since the latest change:
    share: np.ndarray  # what bands are ranked by: the busy share, with unknown time allowed for
    share_samples: np.ndarray
    sure_samples: np.ndarray  # the same, if its bursts are as slow as the other bands leave possible
    idle: np.ndarray
    unknown: np.ndarray
    regime_s: np.ndarray  # how long that is
    turn: np.ndarray  # by how much it changed for the worse then; 0 if it never changed
    tau_s: np.ndarray
    # Over all looks:
    looks: np.ndarray
    busy_looks: np.ndarray
    unknown_looks: np.ndarray
    strong_looks: np.ndarray
    idle_rate_bps: np.ndarray
    power_db: np.ndarray
    noise_db: np.ndarray
    snr_db: np.ndarray


_SHARES = ("occupancy", "airtime", "share", "idle", "unknown")
_SAMPLES = ("samples", "share_samples", "sure_samples")
_COUNTS = ("looks", "busy_looks", "unknown_looks", "strong_looks")


class Disagreement(NamedTuple):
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
    """The share to expect over a day. A share since a change lacks the daily outages; an older one has them."""
    return np.maximum(share, recurring + (1 - recurring) * share * changed)


def estimate(evidence: Sequence[Evidence], bands: int, goal: Goal) -> tuple[Estimate, list[Disagreement]]:
    """A band that no radio reaches has no samples."""
    by_radio = [_of_radio(account, goal) for account in evidence]
    band_of = np.concatenate([np.unique(account.segments.band) for account in evidence])
    found, disagreements = Estimate(*np.hstack(by_radio)), []
    if len(evidence) > 1:
        radio_of = np.repeat([account.radio for account in evidence], [len(part.looks) for part in by_radio])
        order = np.argsort(band_of, kind="stable")
        columns, band_of, radio_of = Estimate(*np.array(found)[:, order]), band_of[order], radio_of[order]
        found, worst, apart = _worst(columns, band_of, len(evidence))
        disagreements = [
            Disagreement(int(band_of[k]), radio_of[worst[k]], columns.share[worst[k]], radio_of[k], columns.share[k])
            for k in np.flatnonzero(apart)
        ]
    by_band = np.zeros((len(Estimate._fields), bands))
    by_band[:, np.unique(band_of)] = found
    return Estimate(*by_band), disagreements


def _of_radio(evidence: Evidence, goal: Goal) -> Estimate:
    """By band, for the bands that it reaches."""

    def lost_s(totals: Totals) -> np.ndarray:
        return totals.watched_s - totals.busy_s if goal == "busy" else totals.busy_s + totals.unknown_s

    totals, band_of = evidence.totals, evidence.segments.band
    regime, turn, tau_s = current_regime(evidence, lost_s, _RANKED_TAU_S)
    own_s, borrowed_s = correlation_times(totals, evidence.outages)
    cautious_s = _CAUTION * np.maximum(own_s, np.minimum(borrowed_s, _CAUTIOUS_TAU_S))
    samples = effective_samples(regime.samples, regime.watched_s, tau_s)

    # Looks far apart in terms of tau are best weighted equally, and close ones by the time that they stand for.
    unknown_weight = 0 if goal == "busy" else _UNKNOWN_AS_BUSY
    by_time = ratio(regime.busy_s + unknown_weight * regime.unknown_s, regime.watched_s, 0.0)
    by_sample = ratio(regime.busy_samples + unknown_weight * regime.unknown_samples, regime.samples, 0.0)
    share = by_time + ratio(samples, regime.samples, 0.0) * (by_sample - by_time)
    share = share if goal == "busy" else with_recurring(share, evidence.recurring, turn != 0)

    kish_samples = ratio(totals.known_s**2, totals.weight_s2, 0.0)
    found = Estimate(
        occupancy=ratio(totals.busy_s, totals.known_s).clip(0, 1),
        samples=effective_samples(kish_samples, totals.known_s, cautious_s),
        airtime=ratio(totals.airtime_s, totals.known_s),
        share=share.clip(0, 1),
        share_samples=samples,
        sure_samples=effective_samples(regime.samples, regime.watched_s, cautious_s),
        idle=ratio(regime.known_s - regime.busy_s, regime.watched_s, 0.0),
        unknown=ratio(regime.unknown_s, regime.watched_s, 0.0),
        regime_s=regime.watched_s,
        turn=turn,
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
    return found if np.all(np.diff(band_of)) else _join_segments(found, band_of, totals, regime)


def _worst(columns: Estimate, group_of: np.ndarray, most_gain: float) -> tuple[Estimate, np.ndarray, np.ndarray]:
    """Join the neighbouring columns of each group. Also gives each one's worst, and whether it differs from that.

    Columns watch the same air, so the joined ones hold no more samples than fit in the time, nor `most_gain` times.
    """
    firsts = np.flatnonzero(np.diff(group_of, prepend=-1))
    sizes = np.diff(firsts, append=len(group_of))
    at_least = wilson(columns.share, columns.share_samples)[0] + 1e-9 * columns.share_samples
    worst = np.repeat(np.lexsort((at_least, group_of))[firsts + sizes - 1], sizes)
    score = split_score(columns.share, columns.share_samples, columns.share[worst], columns.share_samples[worst])
    apart = (score > _DIFFERENT_G) & (columns.share[worst] - columns.share > _DIFFERENT_BY)

    def total(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(np.nan_to_num(values), firsts)

    joined = {name: values[worst[firsts]] for name, values in columns._asdict().items()}
    for name in _SHARES:
        values = getattr(columns, name)
        weight = ~apart * np.isfinite(values) * (columns.samples if name in _SHARES[:2] else columns.share_samples)
        joined[name] = ratio(total(weight * values), total(weight), np.nan if name in _SHARES[:2] else 0.0)
    fit = ratio(joined["regime_s"], 2 * joined["tau_s"], np.inf)
    for name in _SAMPLES:
        pooled = np.minimum(total(~apart * getattr(columns, name)), np.minimum(fit, most_gain * joined[name]))
        joined[name] = np.maximum(joined[name], pooled)
    joined |= {name: total(getattr(columns, name)) for name in _COUNTS}
    return Estimate(**joined), worst, apart


def _join_segments(parts: Estimate, band_of: np.ndarray, totals: Totals, regime: Totals) -> Estimate:
    firsts = np.flatnonzero(np.diff(band_of, prepend=-1))
    # Segments are seen moments apart, so under one wide signal they are only partly independent.
    joined = _worst(parts, band_of, most_gain=2.0)[0]

    def of_other_users(sums: Totals) -> np.ndarray:
        """By how much the product above exceeds the busiest segment."""
        starts_here = ratio(sums.busy_s - sums.continued_s, sums.known_s - sums.continued_s, 0.0)
        busiest = np.maximum.reduceat(ratio(sums.busy_s, sums.known_s, 0.0), firsts)
        return np.maximum(1 - np.multiply.reduceat(1 - starts_here, firsts) - busiest, 0)

    def added_db(levels_db: np.ndarray) -> np.ndarray:
        return 10 * np.log10(np.add.reduceat(10 ** (levels_db / 10), firsts))

    others, others_lately = of_other_users(totals), of_other_users(regime)
    return joined._replace(
        occupancy=np.minimum(joined.occupancy + others, 1),
        share=np.minimum(joined.share + others_lately, 1),
        idle=np.maximum(joined.idle - others_lately, 0),
        share_samples=joined.share_samples * np.minimum.reduceat(parts.share_samples > 0, firsts),
        idle_rate_bps=np.add.reduceat(parts.idle_rate_bps, firsts),
        power_db=added_db(parts.power_db),
        noise_db=added_db(parts.noise_db),
        **{name: np.maximum.reduceat(getattr(parts, name), firsts) for name in _COUNTS},
    )
