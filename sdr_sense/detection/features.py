"""Feature detection: tests whether a flat floor is really a signal, which its spectrum alone cannot show.

    cyclic prefix:  score = |R(τ)|² / mean of |R|² at nearby lags      R is the autocorrelation, τ a symbol's length
    envelope:       kurtosis = E|x|⁴ / (E|x|²)²                        2 for noise; 1 for FM, FSK and PSK

OFDM repeats the end of each symbol at its start, so R peaks at τ. R is the Fourier transform of the whitened
periodogram, of which only the bins that look like noise are used. Lags are in samples.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.fft import fft, fftshift, rfft

from sdr_sense.capture import Capture
from sdr_sense.detection import faults
from sdr_sense.detection.findings import Cause
from sdr_sense.detection.floor import MIN_RESPONSE, Floor
from sdr_sense.detection.statistics import cluster_threshold, from_db, relative_variance
from sdr_sense.detection.tolerances import TOLERANCES
from sdr_sense.dsp import spectrogram, to_complex

# Symbol lengths without the guard: Wi-Fi, 5G NR and LTE, DVB-T and T2 in 8, 7 and 6 MHz, DAB, ISDB-T and ATSC 3.
_SYMBOLS_S = 1e-6 * np.array(
    [3.2, 12.8, 50 / 3, 100 / 3, 200 / 3, 224, 256, 448, 896, 1000, 1008, 1024, 1185.2, 1194.7, 1792, 2048, 3584]
)
_BROADCAST_SYMBOL_S = 1.2e-3
_MIN_LAG = 30  # the receiver's filters correlate samples that are nearer
_NEARBY_LAGS = 200  # on each side of a peak
_SCORE_THRESHOLD = 16.0  # noise gets there about once in 100,000 tests
_MIN_CORRELATION = 0.005  # that of the shortest guard interval at an SNR of -7 dB
_UNLISTED_MARGIN = 3.0  # a symbol of any other length must pass both of those this many times over
_CHUNK_SAMPLES, _MIN_CHUNKS, _MAX_CHUNKS = 16384, 4, 24
_MAX_PERIODOGRAM = 8.0  # times the noise; an unclipped spectral line would correlate at every lag
_KURTOSIS_THRESHOLD = 1.8  # equal parts of noise and of a constant envelope give 1.75


class _Chunk(NamedTuple):
    samples: np.ndarray
    gain: float  # over the baseline
    undistorted: bool  # by clipping or by coarse quantization, both of which flatten an envelope


class FeatureTest:
    """Accumulates chunks of one tuning's samples until it has an answer."""

    def __init__(self, floor: Floor, bin_hz: float, began_s: float, broadcast: bool = False) -> None:
        """With `broadcast`, chunks are long enough for the symbols of television and DAB even at a high rate."""
        self.began_s, self._floor, self._bins = began_s, floor, len(floor.level)
        self._symbol_lags = _SYMBOLS_S * bin_hz * self._bins
        self._chunk_samples = max(_CHUNK_SAMPLES, 16 * self._bins)
        # A chunk shows lags of up to half its length.
        needed_samples = 2.5 * _BROADCAST_SYMBOL_S * bin_hz * self._bins if broadcast else 0
        while self._chunk_samples < needed_samples:
            self._chunk_samples *= 2
        self._sums: list[np.ndarray | float] = [0.0, 0.0]  # of R, over the even chunks and over the odd ones
        self._counts = [0, 0]  # the periodogram bins behind each
        self._offered = self._used = 0  # chunks
        self._score, self._kurtoses = 0.0, list[float]()

    @property
    def cause(self) -> int:
        """The `Cause` if a signal has been found; otherwise 0."""
        if self._score > _SCORE_THRESHOLD:
            return Cause.OFDM
        return Cause.WIDE_SIGNAL if self._kurtoses and np.median(self._kurtoses) < _KURTOSIS_THRESHOLD else 0

    @property
    def done(self) -> bool:
        confirmed = self._score > _SCORE_THRESHOLD and self._used > 1
        # A signal's score grows with each chunk and that of noise does not, so a higher score earns more chunks.
        return confirmed or self._offered >= min(_MAX_CHUNKS, max(_MIN_CHUNKS, 1.6 * self._score))

    @property
    def found_only_noise(self) -> bool:
        return self.done and self._used > 1 and not self.cause

    @property
    def looks_wanted(self) -> int:
        look_samples = (self._floor.frames + 1) * self._bins // 2
        chunks = max(_MIN_CHUNKS - self._offered, 2)
        return -(-chunks * self._chunk_samples // look_samples)

    def add(self, captures: list[Capture], baseline_gain: float) -> None:
        """Use as many as are needed of these captures' chunks that are at the baseline gain, the quietest first."""
        chunks = [chunk for capture in captures for chunk in self._chunks(capture, baseline_gain)]
        wander = from_db(TOLERANCES.wander_db)
        at_baseline = [chunk for chunk in chunks if 1 / wander < chunk.gain < wander]
        for chunk in sorted(at_baseline, key=lambda chunk: chunk.gain):
            if not self.done:
                self._add_chunk(chunk)
        # What could not be used counts too, so that the test always comes to an end.
        self._offered += len(chunks) - len(at_baseline) if chunks else 1

    def _chunks(self, capture: Capture, baseline_gain: float) -> list[_Chunk]:
        assert capture.samples is not None
        gains = self._floor.gain(capture.mean_power * self._floor.weights) / baseline_gain
        values, look_values, size = capture.samples.ravel(), capture.samples.shape[1], 2 * self._chunk_samples
        undistorted = self._floor.level.mean() > 2 * faults.lsb_power(capture) and not capture.clipped.any()
        chunks = []
        for first in range(0, len(values) - size + 1, size):
            looks = slice(first // look_values, (first + size - 1) // look_values + 1)
            chunks.append(_Chunk(values[first : first + size], gains[looks].mean(), undistorted))
        return chunks

    def _add_chunk(self, chunk: _Chunk) -> None:
        self._offered += 1
        floor, iq = self._floor, to_complex(chunk.samples)
        power = spectrogram(chunk.samples[None], self._bins)[0] * floor.weights
        whitened_psd = power.mean(axis=0)
        gain = float(floor.gain(whitened_psd[None])[0])
        has_signal = whitened_psd > gain * cluster_threshold(relative_variance(len(power), 1) + floor.error_variance)
        near_signal = np.convolve(has_signal, np.ones(3), "same") > 0
        floor_bins = floor.spur_free & (floor.response > MIN_RESPONSE) & ~near_signal
        if not floor_bins.any() or _is_bursty(power[:, floor_bins]):
            return

        envelope = np.abs(iq - iq.mean()) ** 2
        holds_only_floor = envelope.mean() < 1.2 * gain * (floor.level @ floor.response)
        if chunk.undistorted and holds_only_floor:
            self._kurtoses.append(float(np.mean(np.square(envelope / envelope.mean()))))
        self._add_correlation(iq, gain, floor_bins)
        self._score = self._best_score()

    def _add_correlation(self, iq: np.ndarray, gain: float, floor_bins: np.ndarray) -> None:
        finer = len(iq) // self._bins  # bins of the chunk's periodogram to one of the floor's
        periodogram = np.abs(fftshift(fft(iq * _taper(len(iq)), norm="forward"))) ** 2 * finer
        weights, keep = (np.roll(np.repeat(each, finer), -(finer // 2)) for each in (self._floor.weights, floor_bins))
        whitened = np.minimum(periodogram * weights / gain, _MAX_PERIODOGRAM)
        half = self._used % 2
        self._sums[half] = self._sums[half] + rfft((whitened - whitened[keep].mean()) * keep)
        self._counts[half] += int(keep.sum())
        self._used += 1

    def _best_score(self) -> float:
        correlation = np.abs(sum(self._sums) / sum(self._counts)) ** 2  # |R|², by lag
        score, lag = max([_unlisted_score(correlation), *self._listed_scores(correlation)])
        # A buffer that the driver gave twice correlates too, but only in one chunk. So both halves must show the peak.
        for total, count in zip(self._sums, self._counts, strict=True):
            if count and _peak(np.abs(total / count) ** 2, lag)[0] < _peak(correlation, lag)[0] / 3:
                score = min(score, _SCORE_THRESHOLD)
        return score

    def _listed_scores(self, correlation: np.ndarray) -> list[tuple[float, float]]:
        """The score and the lag of each known symbol length. One over the threshold counts only if it stands alone."""
        scores, strongest = [], correlation[_MIN_LAG:].max()
        for lag in self._symbol_lags[(self._symbol_lags >= _MIN_LAG) & (self._symbol_lags < len(correlation) - 6)]:
            peak, score = _peak(correlation, lag)
            # Hum and clocks repeat at twice the lag too.
            echo = correlation[int(2 * lag) : int(2 * lag) + 2].max(initial=0)
            # The tails of other signals make the floor uneven, and that correlates more the shorter the lag.
            shorter = correlation[int(lag) // 2 : int(lag) - 10].max()
            beside = max(correlation[[int(lag) - 4, int(lag) + 5]].mean(), shorter / 2)
            stands_alone = peak > max(0.7 * strongest, 3 * echo, 3 * beside, _MIN_CORRELATION**2)
            if score <= _SCORE_THRESHOLD or stands_alone:
                scores.append((score, lag))
        return scores


def _peak(correlation: np.ndarray, lag: float) -> tuple[float, float]:
    """|R|² at a lag, and its score. With noise |R|² is exponential, so the mean nearby is the median / ln 2."""
    peak = float(correlation[int(lag) : int(lag) + 2].max())
    nearby = np.sort(correlation[max(int(lag) - _NEARBY_LAGS, _MIN_LAG) : int(lag) + _NEARBY_LAGS])
    return peak, peak * np.log(2) / max(nearby[len(nearby) // 2], 1e-30)


def _unlisted_score(correlation: np.ndarray) -> tuple[float, float]:
    """The score and the lag of the highest peak. It must stand alone, at a lag short enough for an echo to show."""
    others = correlation[_MIN_LAG:].copy()
    top = int(others.argmax())
    others[max(top - 4, 0) : top + 5] = 0
    lag = top + _MIN_LAG
    peak, score = _peak(correlation, lag)
    stands_alone = peak > max(4 * others.max(), (_UNLISTED_MARGIN * _MIN_CORRELATION) ** 2)
    counts = stands_alone and 2 * lag < len(correlation) and score > _UNLISTED_MARGIN * _SCORE_THRESHOLD
    return (score if counts else 0.0), lag


@cache
def _taper(samples: int) -> np.ndarray:
    """A Tukey window. Hard ends would spread a strong signal over the floor's bins, and that correlates."""
    from_end = np.minimum(np.arange(samples), np.arange(samples)[::-1]) / (samples / 32)
    return (np.sin(np.pi / 2 * np.minimum(from_end, 1)) ** 2).astype(np.float32)


def _is_bursty(power: np.ndarray) -> bool:
    """Bursts are left to the energy tests. Here an OFDM burst would mark the quiet time around it as busy too."""
    by_frame = power.mean(axis=1)
    max_over_median = max(2.5, cluster_threshold(relative_variance(1, power.shape[1])) ** 2)
    return bool(by_frame.max() > np.median(by_frame) * max_over_median)
