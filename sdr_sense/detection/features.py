"""Is a flat floor really a signal? Its samples can tell, where its spectrum cannot.

OFDM repeats the end of each symbol at its start, so its autocorrelation peaks at the symbol's length. FM, FSK and PSK
have an even envelope: E|x|⁴ / (E|x|²)² is 1 for them, and 2 for noise.
"""

from functools import cache

import numpy as np
from scipy.fft import fft, fftshift, rfft

from sdr_sense.capture import Capture
from sdr_sense.detection import faults
from sdr_sense.detection.findings import Cause
from sdr_sense.detection.floor import Floor
from sdr_sense.detection.statistics import cluster_threshold, from_db, relative_variance
from sdr_sense.detection.tolerances import TOLERANCES
from sdr_sense.dsp import spectrogram, to_complex

# Symbol lengths without the guard: Wi-Fi, 5G NR and LTE, DVB-T and T2 in 8, 7 and 6 MHz, DAB, ISDB-T and ATSC 3.
_SYMBOLS_S = 1e-6 * np.array(
    [3.2, 12.8, 50 / 3, 100 / 3, 200 / 3, 224, 256, 448, 896, 1000, 1008, 1024, 1185.2, 1194.7, 1792, 2048, 3584]
)
_BROADCAST_SYMBOL_S = 1.2e-3
_SHORTEST_LAG = 30  # samples; the receiver's filters correlate nearer ones
_SURE = 16.0  # times the power of the lags around it: noise gets there about once in 100,000 tests
_WEAKEST = 0.005  # the correlation of the shortest guard at an SNR of -7 dB
_UNLISTED = 3.0  # a symbol of any other length must pass both of those this many times over
_PIECE_SAMPLES, _FEWEST_PIECES, _MOST_PIECES = 16384, 4, 24
_EVEN_ENVELOPE = 1.8  # equal parts of noise and of such a signal give 1.75


class FeatureTest:
    """Piles up pieces of one tuning's samples until it is sure. Only the bins that pass for noise are examined."""

    def __init__(self, floor: Floor, bin_hz: float, began_s: float, broadcast: bool = False) -> None:
        """With `broadcast`, pieces are long enough for the symbols of television and DAB even at a high rate."""
        self.began_s, self._floor, self._bins = began_s, floor, len(floor.level)
        self._lags = _SYMBOLS_S * bin_hz * self._bins
        self._samples = max(_PIECE_SAMPLES, 16 * self._bins)
        while (
            broadcast and self._samples < 2.5 * _BROADCAST_SYMBOL_S * bin_hz * self._bins
        ):  # a lag needs twice its length
            self._samples *= 2
        self._piles: list[np.ndarray | float] = [0.0, 0.0]  # the correlations of the even pieces, and of the odd
        self._kept = [0, 0]  # the values behind each
        self._offered = self._used = 0
        self._score, self._moments = 0.0, list[float]()

    @property
    def cause(self) -> int:
        if self._score > _SURE:
            return Cause.OFDM
        return Cause.WIDE_SIGNAL if self._moments and np.median(self._moments) < _EVEN_ENVELOPE else 0

    @property
    def done(self) -> bool:
        # A signal's score grows with each piece, and that of noise does not.
        confirmed = self._score > _SURE and self._used > 1
        return confirmed or self._offered >= min(_MOST_PIECES, max(_FEWEST_PIECES, 1.6 * self._score))

    @property
    def plain(self) -> bool:
        return self.done and self._used > 1 and not self.cause

    @property
    def looks_wanted(self) -> int:
        look_samples = (self._floor.frames + 1) * self._bins // 2
        return -(-max(_FEWEST_PIECES - self._offered, 2) * self._samples // look_samples)

    def add(self, captures: list[Capture], baseline_gain: float) -> None:
        """Take the quietest pieces of these captures, as far as they are needed."""
        pieces = []
        for capture in captures:
            assert capture.samples is not None
            gains = self._floor.gain(capture.mean_power * self._floor.weights) / baseline_gain
            values, look_values, size = capture.samples.ravel(), capture.samples.shape[1], 2 * self._samples
            # Rounding evens an envelope too, as clipping does.
            fine = self._floor.level.mean() > 2 * faults.lsb_power(capture) and not capture.clipped.any()
            for first in range(0, len(values) - size + 1, size):
                gain = gains[first // look_values : (first + size - 1) // look_values + 1].mean()
                pieces.append((gain, fine, values[first : first + size]))
        most = from_db(TOLERANCES.wander_db)
        usual = sorted((piece for piece in pieces if 1 / most < piece[0] < most), key=lambda piece: piece[0])
        for _, fine, samples in usual:
            if not self.done:
                self._add_piece(samples, fine)
        self._offered += len(pieces) - len(usual) + (not pieces)

    def _add_piece(self, samples: np.ndarray, fine: bool) -> None:
        self._offered += 1
        floor, iq = self._floor, to_complex(samples)
        power = spectrogram(samples[None], self._bins)[0] * floor.weights
        whitened_psd = power.mean(axis=0)
        gain = float(floor.gain(whitened_psd[None])[0])
        loud = whitened_psd > gain * cluster_threshold(relative_variance(len(power), 1) + floor.error_variance)
        quiet = floor.spur_free & (floor.response > 0.25) & (np.convolve(loud, np.ones(3), "same") == 0)
        if not quiet.any() or _bursty(power[:, quiet]):
            return
        envelope = np.abs(iq - iq.mean()) ** 2
        if fine and envelope.mean() < 1.2 * gain * (floor.level @ floor.response):  # it holds nothing but the floor
            self._moments.append(float(np.mean(np.square(envelope / envelope.mean()))))

        finer = len(iq) // self._bins
        periodogram = np.abs(fftshift(fft(iq * _taper(len(iq)), norm="forward"))) ** 2 * finer
        weights, keep = (np.roll(np.repeat(values, finer), -(finer // 2)) for values in (floor.weights, quiet))
        flat = np.minimum(periodogram * weights / gain, 8.0)  # a spectral line would correlate at every lag
        half, self._used = self._used % 2, self._used + 1
        self._piles[half] = self._piles[half] + rfft((flat - flat[keep].mean()) * keep)
        self._kept[half] += int(keep.sum())
        correlation = np.abs(sum(self._piles) / sum(self._kept)) ** 2
        self._score, lag = max([_unlisted_score(correlation), *self._listed_scores(correlation)])
        # A buffer that the driver gave twice correlates too, but only in one piece.
        for pile, kept in zip(self._piles, self._kept, strict=True):
            if kept and _peak(np.abs(pile / kept) ** 2, lag)[0] < _peak(correlation, lag)[0] / 3:
                self._score = min(self._score, _SURE)

    def _listed_scores(self, correlation: np.ndarray) -> list[tuple[float, float]]:
        """How far each known lag stands out, with that lag. Hum and clocks repeat at many lags, and do not count."""
        scores, strongest = [], correlation[_SHORTEST_LAG:].max()
        for lag in self._lags[(self._lags >= _SHORTEST_LAG) & (self._lags < len(correlation) - 6)]:
            peak, score = _peak(correlation, lag)
            echo = correlation[int(2 * lag) : int(2 * lag) + 2].max(initial=0)
            # The tails of other signals make the floor uneven, and that correlates more the shorter the lag.
            shorter = correlation[int(lag) // 2 : int(lag) - 10].max()
            beside = max(correlation[[int(lag) - 4, int(lag) + 5]].mean(), shorter / 2)
            if score <= _SURE or peak > max(0.7 * strongest, 3 * echo, 3 * beside, _WEAKEST**2):
                scores.append((score, lag))
        return scores


def _peak(correlation: np.ndarray, lag: float) -> tuple[float, float]:
    """The power at a lag, and that as a multiple of the mean around it."""
    peak = float(correlation[int(lag) : int(lag) + 2].max())
    around = np.sort(correlation[max(int(lag) - 200, _SHORTEST_LAG) : int(lag) + 200])
    return peak, peak * np.log(2) / max(around[len(around) // 2], 1e-30)


def _unlisted_score(correlation: np.ndarray) -> tuple[float, float]:
    """The strongest lag scores if it stands quite alone, and is short enough for an echo of it to show."""
    rest = correlation[_SHORTEST_LAG:].copy()
    place = int(rest.argmax())
    rest[max(place - 4, 0) : place + 5] = 0
    peak, score = _peak(correlation, lag := place + _SHORTEST_LAG)
    alone = peak > max(4 * rest.max(), (_UNLISTED * _WEAKEST) ** 2) and 2 * lag < len(correlation)
    return (score if alone and score > _UNLISTED * _SURE else 0.0), lag


@cache
def _taper(samples: int) -> np.ndarray:
    """Soft ends for a piece. Hard ones would spread a strong signal over the quiet bins, and that correlates."""
    inward = np.minimum(np.arange(samples), np.arange(samples)[::-1]) / (samples / 32)
    return (np.sin(np.pi / 2 * np.minimum(inward, 1)) ** 2).astype(np.float32)


def _bursty(power: np.ndarray) -> bool:
    """Bursts are for the energy tests. Here they would condemn the quiet between them."""
    by_frame = power.mean(axis=1)
    return bool(
        by_frame.max() > np.median(by_frame) * max(2.5, cluster_threshold(relative_variance(1, power.shape[1])) ** 2)
    )
