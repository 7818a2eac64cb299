"""Is a flat floor really a signal? OFDM repeats the end of each symbol at its start, and noise repeats nothing."""

from functools import cache

import numpy as np
from scipy.fft import fft, fftshift, rfft

from sdr_sense.detection.chance import cluster_reach, variance
from sdr_sense.detection.passband import Passband
from sdr_sense.dsp import spectrogram, to_complex

# Symbol lengths without the guard: Wi-Fi, 5G NR and LTE, DVB-T and T2 in 8, 7 and 6 MHz, DAB, ISDB-T and ATSC 3.
_SYMBOLS_S = 1e-6 * np.array(
    [3.2, 12.8, 50 / 3, 100 / 3, 200 / 3, 224, 256, 448, 896, 1000, 1008, 1024, 1185.2, 1194.7, 1792, 2048, 3584]
)
_SHORTEST_LAG = 30  # samples; the receiver's filters correlate nearer ones
_SURE = 16.0  # times the power of the lags around it: noise gets there about once in 100,000 audits
_WEAKEST = 0.005  # the correlation of the shortest guard at an SNR of -7 dB
_SURE_UNLISTED, _WEAKEST_UNLISTED = 50.0, 0.015  # the same for a symbol of any other length
_FEWEST, _MOST = 4, 24  # pieces
MOST_SAMPLES = 1 << 17  # of one piece


class Audit:
    """Piles up pieces of one tuning's samples until it is sure. Only the bins that pass for noise are examined."""

    def __init__(self, passband: Passband, sample_rate_hz: float) -> None:
        self._passband, self._lags = passband, _SYMBOLS_S * sample_rate_hz
        self._piles: list[np.ndarray | float] = [0.0, 0.0]  # the correlations of the even pieces, and of the odd
        self._kept = [0, 0]
        self._offered, self._score = 0, 0.0
        self.floors: list[float] = []  # of the pieces that were used

    @property
    def found(self) -> bool:
        return self._score > _SURE

    @property
    def done(self) -> bool:
        # A signal's score grows with each piece, and that of noise does not.
        confirmed = self.found and len(self.floors) > 1
        return confirmed or self._offered >= min(_MOST, max(_FEWEST, self._score / 0.6))

    def add(self, samples: np.ndarray) -> None:
        """One piece of interleaved samples, as long as each of the others."""
        self._offered += 1
        passband, bins = self._passband, len(self._passband.shape)
        samples = samples[: 2 * bins * (min(len(samples) // 2, max(MOST_SAMPLES, 2 * bins)) // bins)]
        power = spectrogram(samples[None], bins)[0] * passband.weights
        white = power.mean(axis=0)
        floor = float(passband.floor(white[None], len(power))[0])
        loud = np.convolve(white > floor * cluster_reach(variance(len(power), 1)), np.ones(3), "same") > 0
        quiet = passband.clear & ~loud & (passband.shape > 0.25)
        if not floor or not quiet.any() or _bursty(power[:, quiet]):
            return
        fine = len(samples) // 2 // bins
        periodogram = np.abs(fftshift(fft(to_complex(samples) * _taper(fine * bins), norm="forward"))) ** 2 * fine
        weights, keep = (np.roll(np.repeat(values, fine), -(fine // 2)) for values in (passband.weights, quiet))
        # A spectral line correlates at every lag.
        flat = np.minimum(periodogram * weights / floor, 8.0)
        half = len(self.floors) % 2
        self._piles[half] = self._piles[half] + rfft((flat - flat[keep].mean()) * keep)
        self._kept[half] += int(keep.sum())
        self.floors.append(floor)
        correlation = np.abs(sum(self._piles) / sum(self._kept)) ** 2
        self._score, lag = self._best_score(correlation)
        # A buffer that the driver gave twice correlates too, but only in one piece.
        for pile, kept in zip(self._piles, self._kept, strict=True):
            if self.found and kept and _peak(np.abs(pile / kept) ** 2, lag)[0] < _peak(correlation, lag)[0] / 3:
                self._score = _SURE

    def _best_score(self, correlation: np.ndarray) -> tuple[float, float]:
        """How far the best lag stands out, and that lag. Hum and clocks repeat at many lags, and do not count."""
        lags = self._lags[(self._lags >= _SHORTEST_LAG) & (self._lags < len(correlation) - 6)]
        strongest = correlation[_SHORTEST_LAG:].max(initial=0)
        best = _unlisted_score(correlation)
        for lag in lags:
            peak, score = _peak(correlation, lag)
            echo = correlation[int(2 * lag) : int(2 * lag) + 2].max(initial=0)
            # The tails of other signals make the floor uneven, and that correlates more the shorter the lag.
            shorter = correlation[int(lag) // 2 : int(lag) - 10].max()
            beside = max(correlation[[int(lag) - 4, int(lag) + 5]].mean(), shorter / 2)
            if score <= _SURE or peak > max(0.7 * strongest, 3 * echo, 3 * beside, _WEAKEST**2):
                best = max(best, (score, lag))
        return best


def _peak(correlation: np.ndarray, lag: float) -> tuple[float, float]:
    """The power at a lag, and that as a multiple of the mean around it."""
    peak = float(correlation[int(lag) : int(lag) + 2].max())
    around = float(np.median(correlation[max(int(lag) - 200, _SHORTEST_LAG) : int(lag) + 200]))
    return peak, peak * np.log(2) / max(around, 1e-30)


def _unlisted_score(correlation: np.ndarray) -> tuple[float, float]:
    """The strongest lag scores if it stands quite alone, and is short enough for an echo of it to show."""
    rest = correlation[_SHORTEST_LAG:].copy()
    if not len(rest):
        return 0.0, 0.0
    place = int(rest.argmax())
    rest[max(place - 4, 0) : place + 5] = 0
    peak, score = _peak(correlation, place + _SHORTEST_LAG)
    alone = peak > max(4 * rest.max(), _WEAKEST_UNLISTED**2) and 2 * (place + _SHORTEST_LAG) < len(correlation)
    return (score if alone and score > _SURE_UNLISTED else 0.0), place + _SHORTEST_LAG


@cache
def _taper(samples: int) -> np.ndarray:
    """Soft ends for a piece. Hard ones would spread a strong signal over the quiet bins, and that correlates."""
    inward = np.minimum(np.arange(samples), np.arange(samples)[::-1]) / (samples / 32)
    return (np.sin(np.pi / 2 * np.minimum(inward, 1)) ** 2).astype(np.float32)


def _bursty(power: np.ndarray) -> bool:
    """Bursts are for the energy tests. Here they would condemn the quiet between them."""
    by_frame = power.mean(axis=1)
    return bool(by_frame.max() > np.median(by_frame) * max(2.5, cluster_reach(variance(1, power.shape[1])) ** 2))
