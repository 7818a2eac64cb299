"""The floor of one tuning: the noise that each bin should hold, shape × level, and how well that is known."""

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

_FEWEST_BLOCKS, _MOST_BLOCKS, _WIDEST_BLOCK = 12, 96, 8  # that a look's gain is read from; the width is in bins
_MOST_RATIO = 1e12
_DEEPEST_SKIRT = 0.25  # a gain is read only where the filter passes this much


@dataclass(frozen=True, eq=False)
class Floor:
    """Arrays are (bins,), and powers are linear, 1 at full scale."""

    response: np.ndarray  # of the receiver's filter
    spikes: np.ndarray  # what DC and spurs multiply the noise by: 1 in a clear bin, infinite in a blind one
    level: np.ndarray  # the noise in a bin, with the response divided out
    vacant: np.ndarray  # no steady signal lies there
    steady: np.ndarray  # the quiet spectrum over the noise, where it is known well enough; otherwise 1
    dead: np.ndarray  # the tuner gave nothing there
    clock_lines: np.ndarray  # the bins of lines at multiples of the receiver's clock
    frames: int  # in a look
    averages: float  # behind each cell
    error: float  # the variance of the true noise about this floor, as a share of its square
    hump: np.ndarray  # the level beyond what gain ripple explains, as a multiple of the quietest noise around

    @classmethod
    def flat(cls, bins: int, frames: int) -> "Floor":
        """Noise of 1 in every bin."""
        one, none = np.ones(bins), np.zeros(bins, bool)
        return cls(one, one, one, ~none, one, none, none, frames, averages=1.0, error=0.0, hump=0 * one)

    def whiten(self, power: np.ndarray) -> np.ndarray:
        """A log may span more decibels than a float can, so the result is capped."""
        with np.errstate(over="ignore"):
            return np.minimum(power * self.weights, _MOST_RATIO)

    def variance(self, frames: int, bins: np.ndarray | int) -> np.ndarray:
        """Of the mean of a tile of noise."""
        return relative_variance(frames, bins) / self.averages

    @cached_property
    def clear(self) -> np.ndarray:
        return self.spikes == 1

    @cached_property
    def open_view(self) -> np.ndarray:
        """Clear bins between clear bins: another tuning places a carrier only to the nearest bin."""
        return np.convolve(self.clear | self.clock_lines, np.ones(3), "same")[: len(self.clear)] == 3

    @cached_property
    def weights(self) -> np.ndarray:
        """They bring noise to 1 in clear bins, and to less in the others."""
        margins = np.where(self.clear, 1, TOLERANCES.spike_margin * self.spikes)
        return (1 / np.maximum(self.response * self.level, 1e-30) / margins).astype(np.float32)

    @cached_property
    def expected(self) -> np.ndarray:
        """What is left of noise after the weights."""
        return np.where(self.clear, 1, np.isfinite(self.spikes) / TOLERANCES.spike_margin).astype(np.float32)

    @cached_property
    def shown(self) -> np.ndarray:
        """Turns power into what was at the antenna, and blanks the bins that show nothing of the air."""
        return np.where(self.clear, 1 / self.response, np.nan).astype(np.float32)

    @cached_property
    def blocks(self) -> np.ndarray:
        """The bins that a look's gain is read from, a block to a row."""
        usable = self.clear & ~self.dead & (self.response > _DEEPEST_SKIRT)
        choices = (usable & self.vacant, usable, np.ones_like(usable))
        bins = np.flatnonzero(next(choice for choice in choices if choice.any()))
        size = min(max(len(bins) // _FEWEST_BLOCKS, 1), _WIDEST_BLOCK)
        blocks = bins[: len(bins) // size * size].reshape(-1, size)
        return blocks[:: -(-len(blocks) // _MOST_BLOCKS)]

    @cached_property
    def filled(self) -> bool:
        """Steady signals leave no bin to read the noise from."""
        return not self.vacant[self.blocks].all()

    @cached_property
    def gain_variance(self) -> float:
        return float(self.variance(self.frames, self.blocks.size))

    @cached_property
    def _cluster_threshold(self) -> float:
        return cluster_threshold(float(self.variance(self.frames, self.blocks.shape[1])) + self.error)

    def gain(self, whitened_psd: np.ndarray) -> np.ndarray:
        """Each look's noise over this floor, (looks,): the lowest cluster of its blocks."""
        size = self.blocks.shape[1]
        blocks = whitened_psd.take(self.blocks, axis=1) @ ones(size) / size
        gain = fcme_noise_estimate(blocks, self._cluster_threshold)
        if not gain.min() * self._cluster_threshold > 1:
            # A few blocks that have fallen are a notch or a silent hop. The gain has fallen only if most have.
            middle = row_quantile(blocks, 0.5)
            gain = np.where(middle > gain * from_db(TOLERANCES.wander_db), np.minimum(middle, 1), gain)
            gain = np.where(gain == gain, np.maximum(gain, _MOST_RATIO**-0.5), 1)
        # A reading that is mostly chance is drawn towards 1.
        return gain ** (1 / (1 + self.gain_variance * DB**2 / TOLERANCES.wander_db**2))
