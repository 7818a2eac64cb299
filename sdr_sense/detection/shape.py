"""The receiver's part of the noise, by offset from the tuned frequency: its passband, its DC spike and its IF spurs.

    shape[bin] = response[bin] × spur_factor[bin]

What stays at one offset while the tuning changes belongs to the receiver. With many tunings, ln(response) is fitted as
a Chebyshev polynomial. With few, it is the roll-off that is symmetric about DC. Arrays are (bins,), with DC in the
middle. Powers are linear unless the name ends in `_db`, and variances are relative.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from sdr_sense.capture import NOTCH_SHARE, USABLE_SHARE
from sdr_sense.detection.statistics import DB, from_db, row_quantile, running_median, to_db
from sdr_sense.detection.tolerances import TOLERANCES

MIN_SPUR_FACTOR = 1.001  # a factor of exactly 1 means that there is no spur
_VACANT_SHARE = 0.3  # of the tunings are taken to be free of signals at any one offset
_MAX_TERMS, _TERM_PENALTY = 16, 7.0  # of the polynomial; each term must explain this many times the noise's variance
_SPUR_SIGMAS, _SPUR_SKIRT_SIGMAS = 4.2, 1.5
_MAD_PER_SIGMA = 0.6745  # the median absolute deviation of a normal variable
_FLAT_SHARE = 0.4  # of a filter's half width is taken to be flat
_ASYMMETRY = 0.25  # the two sides of a filter may differ by this share of their fall in dB
_SKIRT_POINTS, _CORNER_POINTS = 64, 5  # from DC to the edge; and on each side of a corner
_FOLD_DB = 0.5  # of the fall over the last step, which aliases hide in an RTL-SDR
_DC_LEAK = np.array([0.001, 0.01, 1 / 6, 2 / 3, 1 / 6, 0.01, 0.001])  # Hann's spread, and room for DC to wander


class Shape(NamedTuple):
    response: np.ndarray  # smooth, and 1 in the middle
    spur_factor: np.ndarray  # what DC and spurs multiply the noise by: 1 without any, infinite in an unusable bin

    @classmethod
    def flat(cls, bins: int) -> "Shape":
        return cls(np.ones(bins), np.ones(bins))


def offsets(bins: int) -> np.ndarray:
    """Each bin's distance from DC, as a share of the sample rate."""
    return np.abs(np.arange(bins) / bins - 0.5)


def mirrored(values: np.ndarray) -> np.ndarray:
    """The last axis, reflected about DC."""
    return np.concatenate([values[..., :1], values[..., :0:-1]], axis=-1)


def common_spectrum(spectra: np.ndarray, variance: float) -> tuple[np.ndarray, float]:
    """What the quiet spectra of several tunings, (tunings, bins), have in common, and the variance of a bin of that."""
    in_passband = offsets(spectra.shape[1]) <= USABLE_SHARE / 2
    equalized = spectra = np.maximum(spectra, 1e-30)
    for _ in range(2):  # the second round measures each tuning's level with the passband divided out
        scaled = spectra / row_quantile(equalized[:, in_passband], 0.25)[:, None]
        rough = row_quantile(scaled.T, _VACANT_SHARE)
        equalized = spectra / rough
    # A mean over the tunings that hold only noise around each bin is more exact than that quantile.
    smoothed = np.mean([np.roll(scaled / rough, step, axis=1) for step in range(-3, 4)], axis=0)
    ratios = smoothed / row_quantile(smoothed.T, _VACANT_SHARE)
    vacant = np.abs(np.log(ratios)) <= 2 * np.sqrt(variance) + 0.1
    counts = np.count_nonzero(vacant, axis=0)
    return np.add.reduce(scaled, where=vacant) / np.where(counts, counts, np.nan), variance / max(np.median(counts), 1)


def fit_polynomial(common: np.ndarray, variance: float) -> Shape:
    """For many tunings that lie on no raster: the simplest polynomial that fits, and the spurs above it."""
    bins = len(common)
    dc = offsets(bins) * bins < 1.5
    usable = (offsets(bins) <= USABLE_SHARE / 2 + 1 / bins) & ~dc
    x = np.clip((np.arange(bins) / bins - 0.5) / (USABLE_SHARE / 2), -1, 1)
    terms, log_power = chebvander(x, min(_MAX_TERMS, int(usable.sum()) // 5)), np.log(common)
    spurs = np.zeros(bins, bool)
    for _ in range(4):  # each round leaves out the spurs that the last one found
        q, r = np.linalg.qr(terms[usable & ~spurs])
        projections = q.T @ log_power[usable & ~spurs]
        # Neighbouring bins are correlated, which doubles the variance of each projection.
        scores = np.cumsum(projections[1:] ** 2 / (2 * variance) - _TERM_PENALTY)
        count = int(np.append(_TERM_PENALTY / 2, scores).argmax()) + 1  # a flat response gets a head start
        fitted = terms[:, :count] @ np.linalg.solve(r[:count, :count], projections[:count])
        spurs = _spur_bins((log_power - fitted) * usable, variance)
    response = np.exp(fitted)
    spur_factor = np.where(spurs, np.maximum(common / response, MIN_SPUR_FACTOR), 1)
    # DC differs from tuning to tuning, so nothing can be judged against it.
    near_dc = offsets(bins) <= NOTCH_SHARE
    spur_factor[~usable | (spurs & near_dc)] = np.inf
    return Shape(response / np.median(response[offsets(bins) < 0.25]), spur_factor)


def _spur_bins(log_ratio: np.ndarray, variance: float) -> np.ndarray:
    """The peaks of a spectrum, with their raised neighbours. It is given as ln(power / its smooth part)."""
    sigma = max(variance**0.5, float(np.median(np.abs(log_ratio))) / _MAD_PER_SIGMA)
    peaks = log_ratio > _SPUR_SIGMAS * sigma
    beside_a_peak = np.convolve(peaks, np.ones(3), "same") > 0
    return peaks | (beside_a_peak & (log_ratio > _SPUR_SKIRT_SIGMAS * sigma))


def if_spur_factor(common: np.ndarray, variance: float) -> np.ndarray:
    """The spurs that move with the tuning, from what a few tunings that lie on no raster have in common."""
    ratio = common / running_median(common, 4)
    return np.where(_spur_bins(np.log(ratio), variance), np.maximum(ratio, MIN_SPUR_FACTOR), 1)


def fit_skirt(spectrum: np.ndarray, variance: float, quantization_noise: float) -> Shape:
    """The roll-off that both sides of a spectrum share. `quantization_noise` is a power in one bin."""
    bins = len(spectrum)
    group = max(bins // (2 * _SKIRT_POINTS), 1)
    # From DC outward, the lower of the two sides: a signal on one side alone then drops out.
    lower_side_db = to_db(np.fmin(spectrum, mirrored(spectrum))[bins // 2 :])
    outward_db = row_quantile(lower_side_db[: len(lower_side_db) // group * group].reshape(-1, group), 0.5)
    sigma_db = DB * (variance / group) ** 0.5
    too_noisy = sigma_db > TOLERANCES.passband_ripple_db  # to tell a corner from a curve
    if len(outward_db) < 8 or np.isnan(outward_db).any() or too_noisy:
        return Shape.flat(bins)
    outward_db = running_median(outward_db, len(outward_db) // 32)

    start = _roll_off_start(outward_db, sigma_db, quantization_noise)
    flat_db = np.median(outward_db[max(start - 1, 0) : start + 2])
    fall_db = np.zeros(len(outward_db))
    fall_db[start:] = np.minimum(np.minimum.accumulate(outward_db[start:]) - flat_db, 0)
    is_significant = fall_db[-1] < -TOLERANCES.min_edge_db - 3 * sigma_db
    if not is_significant:
        fall_db[:] = 0
    symmetric_db = np.interp((offsets(bins) * bins - (group - 1) / 2) / group, np.arange(len(fall_db)), fall_db)
    # Each side may follow its own spectrum a little, most where the skirt is steep.
    own_side_db = to_db(spectrum) - flat_db
    response_db = np.fmax(np.fmin(own_side_db, symmetric_db * (1 - _ASYMMETRY)), symmetric_db * (1 + _ASYMMETRY))
    return Shape(from_db(response_db), np.where(response_db < -TOLERANCES.blind_db, np.inf, 1.0))


def _roll_off_start(outward_db: np.ndarray, sigma_db: float, quantization_noise: float) -> int:
    """A filter falls ever faster. A fall that levels off in a corner is a signal's side, so the filter is beyond."""
    passband_db = outward_db[len(outward_db) // 5 : int(_FLAT_SHARE * len(outward_db)) + 1].min()
    quantization_db = min(to_db(2 * quantization_noise), passband_db - TOLERANCES.blind_db)
    stop_band_db = max(passband_db - TOLERANCES.stop_band_db, quantization_db)
    end = int(np.flatnonzero(outward_db < stop_band_db).min(initial=len(outward_db)))
    start, step = int(_FLAT_SHARE * end), max(_CORNER_POINTS * end // _SKIRT_POINTS, 2)

    # At each candidate: the fall so far, and the falls over the step before it and the step after it.
    at = np.arange(max(start, step), end - step)
    fallen_db = outward_db[start] - outward_db[at]
    before_db = np.maximum(outward_db[at - step] - outward_db[at], fallen_db * step / (at - start + 1))
    after_db = outward_db[at] - outward_db[at + step]
    # The spectrum folds at half the sample rate, so aliases level even a filter's fall off just before it.
    after_db[at + 2 * step >= len(outward_db)] += _FOLD_DB
    corners = at[(fallen_db > TOLERANCES.passband_ripple_db + 3 * sigma_db) & (before_db > 3 * after_db)]
    return int(corners.max(initial=start))


def dc_spur_factor(quiet: np.ndarray, dc_power: float) -> np.ndarray:
    """The spike that the samples' mean makes. A carrier that is even slightly off centre adds nothing to that mean."""
    bins, spur_factor = len(quiet), np.ones(len(quiet))
    noise = max(float(np.median(quiet[offsets(bins) < 0.25])), 1e-30)
    if dc_power < from_db(TOLERANCES.max_dc_db) * noise * bins:  # anything stronger is a carrier at the exact centre
        near = slice(bins // 2 - 3, bins // 2 + 4)
        added = np.minimum(dc_power * _DC_LEAK, 2 * quiet[near]) / noise
        spur_factor[near] += added * (added > 0.1)
    return spur_factor
