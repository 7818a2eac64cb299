"""The noise floor of one tuning: the noise that each bin should hold, and how well that is known.

    floor[bin] = response[bin] × level[bin] × spur_factor[bin]
    gain[look] = mean of the lowest cluster of power / floor, over blocks of reference bins

The first line is model.py's shape × level, since shape = response × spur_factor. The reference bins are the CFAR's
reference cells: those with no spur and no continuous signal. The lowest cluster (FCME) leaves out any that are busy.

Arrays are (bins,). Powers are linear, 1 at full scale. Variances are relative: a share of the mean squared.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sdr_sense.detection.ranges import ones
from sdr_sense.detection.statistics import (
    DB,
    cluster_threshold,
    fcme_noise_estimate,
    from_db,
    relative_variance,
    row_quantile,
)
from sdr_sense.detection.tolerances import TOLERANCES

MIN_RESPONSE = 0.25  # noise is measured only where the receiver's filter passes this much of the power
_MIN_BLOCKS, _MAX_BLOCKS, _MAX_BLOCK_BINS = 12, 96, 8  # of reference bins
_MAX_RATIO = 1e12


@dataclass(frozen=True, eq=False)
class Floor:
    response: np.ndarray  # the receiver's passband, 1 in the middle
    spur_factor: np.ndarray  # what DC and spurs multiply the noise by: 1 without any, infinite in an unusable bin
    level: np.ndarray  # the noise in a bin, with the passband divided out
    vacant: np.ndarray  # true where no continuous signal lies
    continuous_ratio: np.ndarray  # a continuous signal's power over the noise, where it is well known; otherwise 1
    dead: np.ndarray  # true where the tuner gave nothing
    clock_lines: np.ndarray  # true in the bins of spurs at harmonics of the receiver's clock
    frames: int  # FFT frames in a look
    averages: float  # independent powers behind each cell: 1 for IQ, often more in a log
    error_variance: float  # of the true noise about this floor
    excess_noise: np.ndarray  # noise beyond the receiver's gain ripple, as a multiple of the quietest noise nearby

    @classmethod
    def flat(cls, bins: int, frames: int) -> "Floor":
        """Noise of 1 in every bin."""
        one, nowhere = np.ones(bins), np.zeros(bins, bool)
        return cls(
            response=one,
            spur_factor=one,
            level=one,
            vacant=~nowhere,
            continuous_ratio=one,
            dead=nowhere,
            clock_lines=nowhere,
            frames=frames,
            averages=1.0,
            error_variance=0.0,
            excess_noise=np.zeros(bins),
        )

    def whiten(self, power: np.ndarray) -> np.ndarray:
        """Power times `weights`. A log may span more decibels than a float can, so the result is capped."""
        with np.errstate(over="ignore"):
            return np.minimum(power * self.weights, _MAX_RATIO)

    def variance(self, frames: int, bins: np.ndarray | int) -> np.ndarray:
        """The variance of the mean of a tile of noise."""
        return relative_variance(frames, bins) / self.averages

    @cached_property
    def spur_free(self) -> np.ndarray:
        return self.spur_factor == 1

    @cached_property
    def shows_carriers(self) -> np.ndarray:
        """Where a carrier would show. Both neighbours must be usable too, as its frequency is known only to a bin."""
        usable_of_three = np.convolve(self.spur_free | self.clock_lines, np.ones(3), "same")
        return usable_of_three[: len(self.spur_free)] == 3

    @cached_property
    def weights(self) -> np.ndarray:
        """1 / floor, with a further margin in the bins of spurs."""
        margins = np.where(self.spur_free, 1, TOLERANCES.spur_margin * self.spur_factor)
        return (1 / np.maximum(self.response * self.level, 1e-30) / margins).astype(np.float32)

    @cached_property
    def whitened_noise(self) -> np.ndarray:
        """Noise times `weights`: 1 without a spur, 1 / spur_margin with one, and 0 in an unusable bin."""
        under_spurs = np.isfinite(self.spur_factor) / TOLERANCES.spur_margin
        return np.where(self.spur_free, 1, under_spurs).astype(np.float32)

    @cached_property
    def equalizer(self) -> np.ndarray:
        """Divides the passband out of a spectrum for display, and blanks DC, spurs and unusable bins with NaN."""
        return np.where(self.spur_free, 1 / self.response, np.nan).astype(np.float32)

    @cached_property
    def reference_bins(self) -> np.ndarray:
        """The bins in which a look's gain is measured, (blocks, bins in a block). They are vacant if any are."""
        usable = self.spur_free & ~self.dead & (self.response > MIN_RESPONSE)
        choices = (usable & self.vacant, usable, np.ones_like(usable))
        bins = np.flatnonzero(next(choice for choice in choices if choice.any()))
        size = min(max(len(bins) // _MIN_BLOCKS, 1), _MAX_BLOCK_BINS)
        blocks = bins[: len(bins) // size * size].reshape(-1, size)
        stride = -(-len(blocks) // _MAX_BLOCKS)
        return blocks[::stride]

    @cached_property
    def fully_occupied(self) -> bool:
        """True if continuous signals leave no bin in which to measure the noise."""
        return not self.vacant[self.reference_bins].all()

    @cached_property
    def gain_variance(self) -> float:
        return float(self.variance(self.frames, self.reference_bins.size))

    @cached_property
    def _cluster_threshold(self) -> float:
        block_variance = float(self.variance(self.frames, self.reference_bins.shape[1]))
        return cluster_threshold(block_variance + self.error_variance)

    def gain(self, whitened_psd: np.ndarray) -> np.ndarray:
        """Each look's own noise over this floor: (looks, bins) to (looks,)."""
        size = self.reference_bins.shape[1]
        block_means = whitened_psd.take(self.reference_bins, axis=1) @ ones(size) / size
        gain = fcme_noise_estimate(block_means, self._cluster_threshold)
        if not gain.min() * self._cluster_threshold > 1:  # some look has fallen, or is NaN
            # A few low blocks are a notch or a silent hop. The gain has fallen only if most blocks have.
            median = row_quantile(block_means, 0.5)
            gain = np.where(median > gain * from_db(TOLERANCES.wander_db), np.minimum(median, 1), gain)
            gain = np.where(np.isnan(gain), 1, np.maximum(gain, _MAX_RATIO**-0.5))
        # A noisy estimate is shrunk towards 0 dB, by the factor wander² / (wander² + its own variance in dB²).
        return gain ** (1 / (1 + self.gain_variance * DB**2 / TOLERANCES.wander_db**2))
