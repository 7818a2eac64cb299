"""The receiver's part of the noise, by offset from the tuned frequency: its filter, its DC spike and its spurs.

What stays at one offset while the tuning changes is the receiver's. With few tunings, symmetry about DC must tell.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial.chebyshev import chebvander

from sdr_sense.capture import NOTCH_SHARE, USABLE_SHARE
from sdr_sense.detection.statistics import DB, from_db, row_quantile, running_median, to_db
from sdr_sense.detection.tolerances import TOLERANCES

_CLEAR_SHARE = 0.3  # of the tunings are taken to be free of signals at any one offset
_TERMS, _TERM_COST = 16, 7.0  # of the polynomial: the most, and the variances that each must explain
_SPUR_SIGMAS = 4.2
_FLAT_SHARE = 0.4  # of a filter's half width is taken to be flat
_ASYMMETRY = 0.25  # of the fall, in dB
_OUTWARD_POINTS, _CORNER_POINTS = 64, 5  # from DC to the edge; and on each side of a corner
_DC_LEAK = np.array([0.001, 0.01, 1 / 6, 2 / 3, 1 / 6, 0.01, 0.001])  # Hann's spread, and room for DC to wander


class Shape(NamedTuple):
    """By bin."""

    response: np.ndarray  # smooth, and 1 in the middle
    spur_factor: np.ndarray  # what DC and spurs multiply the noise by: 1 in a clear bin, infinite in a blind one


def offsets(bins: int) -> np.ndarray:
    """Each bin's distance from DC, as a share of the sample rate."""
    return np.abs(np.arange(bins) / bins - 0.5)


def mirrored(values: np.ndarray) -> np.ndarray:
    """The last axis, turned round about DC."""
    return np.concatenate([values[..., :1], values[..., :0:-1]], axis=-1)


def common_spectrum(spectra: np.ndarray, variance: float) -> tuple[np.ndarray, float]:
    """What quiet spectra of several tunings, (tunings, bins), have in common, and the variance of one bin of it."""
    bins = spectra.shape[1]
    equalized_psd = spectra = np.maximum(spectra, 1e-30)
    for _ in range(2):  # the second round sees each tuning's floor with the filter divided out
        scaled = spectra / row_quantile(equalized_psd[:, offsets(bins) <= USABLE_SHARE / 2], 0.25)[:, None]
        usual = row_quantile(scaled.T, _CLEAR_SHARE)
        equalized_psd = spectra / usual
    # A mean over the tunings that hold only noise around each bin is more exact than that quantile.
    around = np.mean([np.roll(scaled / usual, step, axis=1) for step in range(-3, 4)], axis=0)
    ratios = around / row_quantile(around.T, _CLEAR_SHARE)
    clear = np.abs(np.log(ratios)) <= 2 * np.sqrt(variance) + 0.1
    counts = np.count_nonzero(clear, axis=0)
    return np.add.reduce(scaled, where=clear) / np.where(counts, counts, np.nan), variance / max(np.median(counts), 1)


def fit_polynomial(common: np.ndarray, variance: float) -> Shape:
    """For many tunings that lie on no raster: the simplest polynomial that fits, and the spurs above it."""
    bins = len(common)
    dc = offsets(bins) * bins < 1.5
    usable = (offsets(bins) <= USABLE_SHARE / 2 + 1 / bins) & ~dc
    place = np.clip((np.arange(bins) / bins - 0.5) / (USABLE_SHARE / 2), -1, 1)
    terms, values = chebvander(place, min(_TERMS, int(usable.sum()) // 5)), np.log(common)
    spurs = np.zeros(bins, bool)
    for _ in range(4):
        basis, triangle = np.linalg.qr(terms[usable & ~spurs])
        parts = basis.T @ values[usable & ~spurs]
        # Neighbouring bins are correlated, which doubles the variance of each smooth part.
        count = int(np.append(_TERM_COST / 2, np.cumsum(parts[1:] ** 2 / (2 * variance) - _TERM_COST)).argmax()) + 1
        fitted = terms[:, :count] @ np.linalg.solve(triangle[:count, :count], parts[:count])
        spurs = _peaks((values - fitted) * usable, variance)
    response = np.exp(fitted)
    spur_factor = np.where(spurs, np.maximum(common / response, 1.001), 1)
    # DC differs from tuning to tuning, so nothing can be judged against it.
    spur_factor[~usable | spurs & (offsets(bins) <= NOTCH_SHARE)] = np.inf
    return Shape(response / np.median(response[offsets(bins) < 0.25]), spur_factor)


def _peaks(excess: np.ndarray, variance: float) -> np.ndarray:
    """The bins of the lines in a spectrum, given as the logarithm of its ratio to the smooth part."""
    sigma = max(variance**0.5, float(np.median(np.abs(excess))) / 0.6745)
    tops = excess > _SPUR_SIGMAS * sigma
    return tops | (np.convolve(tops, np.ones(3), "same") > 0) & (excess > 1.5 * sigma)


def moving_spurs(common: np.ndarray, variance: float) -> np.ndarray:
    """The spikes of a few tunings that lie on no raster."""
    excess = common / running_median(common, 4)
    return np.where(_peaks(np.log(excess), variance), np.maximum(excess, 1.001), 1)


def fit_skirt(spectrum: np.ndarray, variance: float, rounding: float) -> Shape:
    """The fall that both sides of a spectrum share. `rounding` is what whole-number samples leave in one bin.

    A filter falls ever faster. A fall that ends in a corner is the side of a signal, and the filter begins beyond it.
    """
    bins = len(spectrum)
    group = max(bins // (2 * _OUTWARD_POINTS), 1)
    lower_side_db = to_db(np.fmin(spectrum, mirrored(spectrum))[bins // 2 :])
    outward_db = row_quantile(lower_side_db[: len(lower_side_db) // group * group].reshape(-1, group), 0.5)
    if len(outward_db) < 8 or np.isnan(outward_db).any():
        return Shape(np.ones(bins), np.ones(bins))
    outward_db, sigma_db = running_median(outward_db, len(outward_db) // 32), DB * (variance / group) ** 0.5

    if sigma_db > TOLERANCES.passband_ripple_db:  # too noisy to tell a corner from a curve
        return Shape(np.ones(bins), np.ones(bins))
    middle_db = outward_db[len(outward_db) // 5 : int(_FLAT_SHARE * len(outward_db)) + 1].min()
    stop_db = max(middle_db - TOLERANCES.stop_band_db, min(to_db(2 * rounding), middle_db - TOLERANCES.blind_db))
    end = int(np.flatnonzero(outward_db < stop_db).min(initial=len(outward_db)))
    side = max(_CORNER_POINTS * end // _OUTWARD_POINTS, 2)
    begin = int(_FLAT_SHARE * end)
    places = np.arange(max(begin, side), end - side)
    fallen_db, ahead_db = outward_db[begin] - outward_db[places], outward_db[places] - outward_db[places + side]
    behind_db = np.maximum(outward_db[places - side] - outward_db[places], fallen_db * side / (places - begin + 1))
    corners = places[(fallen_db > TOLERANCES.passband_ripple_db + 3 * sigma_db) & (behind_db > 3 * ahead_db)]
    begin = int(corners.max(initial=begin))

    fall_db = np.zeros(len(outward_db))
    flat_db = np.median(outward_db[max(begin - 1, 0) : begin + 2])
    fall_db[begin:] = np.minimum.accumulate(outward_db[begin:]) - flat_db
    fall_db = np.minimum(fall_db, 0) * (fall_db[-1] < -TOLERANCES.min_edge_db - 3 * sigma_db)
    response_db = np.interp((offsets(bins) * bins - (group - 1) / 2) / group, np.arange(len(fall_db)), fall_db)
    # The two sides differ a little, most where they are steep.
    response_db = np.fmax(
        np.fmin(to_db(spectrum) - flat_db, response_db * (1 - _ASYMMETRY)), response_db * (1 + _ASYMMETRY)
    )
    return Shape(from_db(response_db), np.where(response_db < -TOLERANCES.blind_db, np.inf, 1.0))


def dc_spur_factor(quiet: np.ndarray, dc_power: float) -> np.ndarray:
    """The spikes that the samples' constant part makes. A carrier, even slightly off centre, has no such part."""
    bins, spur_factor = len(quiet), np.ones(len(quiet))
    noise = max(float(np.median(quiet[offsets(bins) < 0.25])), 1e-30)
    if dc_power < from_db(TOLERANCES.max_dc_db) * noise * bins:
        near = slice(bins // 2 - 3, bins // 2 + 4)
        added = np.minimum(dc_power * _DC_LEAK, 2 * quiet[near]) / noise
        spur_factor[near] += added * (added > 0.1)
    return spur_factor
