"""What a receiver shows with nothing on the air, and how to read a capture's noise floor through it."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from sdr_sense.capture import USABLE_SHARE
from sdr_sense.detection.chance import cluster_reach, lowest_cluster, variance
from sdr_sense.detection.ranges import ones

_SPIKE_MARGIN = 3.0  # spurs and DC are less steady than noise, so a signal must stand this far above them


@dataclass(frozen=True, eq=False)
class Passband:
    shape: np.ndarray  # (bins,) the noise, smooth, and 1 in the middle of the capture
    spikes: np.ndarray  # (bins,) what DC and spurs multiply it by: 1 in a clear bin, infinite in a blind one
    error: float  # the variance of the true shape about this one, as a share of its square
    _reaches: dict[int, float] = field(default_factory=dict, init=False)

    @cached_property
    def clear(self) -> np.ndarray:
        return self.spikes == 1

    @cached_property
    def open_view(self) -> np.ndarray:
        """Clear bins between clear bins: another tuning places a carrier only to the nearest bin."""
        return np.convolve(self.clear, np.ones(3), "same") == 3

    @cached_property
    def weights(self) -> np.ndarray:
        """They make noise equally strong in all clear bins, and weaker in the others."""
        return (1 / (self.shape * np.where(self.clear, 1, _SPIKE_MARGIN * self.spikes))).astype(np.float32)

    @cached_property
    def expected(self) -> np.ndarray:
        """What is left of noise of 1 after the weights."""
        return np.where(self.clear, 1, np.isfinite(self.spikes) / _SPIKE_MARGIN)

    @cached_property
    def shown(self) -> np.ndarray:
        """A factor that blanks the bins that show nothing of the air."""
        return np.where(self.clear, 1, np.nan).astype(np.float32)

    @cached_property
    def blocks(self) -> np.ndarray:
        """The bins that the floor is read from, a block to a row."""
        good = np.flatnonzero(self.clear & (offsets(len(self.shape)) <= USABLE_SHARE / 2) & (self.shape > 0.25))
        good = good if len(good) else np.arange(len(self.shape))
        size = min(max(len(good) // 12, 1), 8)
        return good[: len(good) // size * size].reshape(-1, size)

    def floor(self, white: np.ndarray, frames: int) -> np.ndarray:
        """Each look's noise in one bin, from its weighted mean spectrum: (looks, bins) to (looks,)."""
        size = self.blocks.shape[1]
        if frames not in self._reaches:
            self._reaches[frames] = cluster_reach(variance(frames, size) + self.error)
        return lowest_cluster(white.take(self.blocks, axis=1) @ ones(size), self._reaches[frames]) / size


class Expectation(NamedTuple):
    """What is known of the noise at one tuning before a look. Levels are powers in one bin."""

    passband: Passband
    ceiling: float  # the highest floor that may still be noise; NaN if nothing says
    ofdm_above: float = np.inf  # a floor above this is known to be a signal
    dead_below: float = 0.0


def offsets(bins: int) -> np.ndarray:
    """Each bin's distance from DC, as a share of the sample rate."""
    return np.abs(np.arange(bins) / bins - 0.5)


def mirrored(values: np.ndarray) -> np.ndarray:
    """The last axis, turned round about DC."""
    return np.concatenate([values[..., :1], values[..., :0:-1]], axis=-1)


def lines(white: np.ndarray, reach: int) -> np.ndarray:
    """Keep only the peaks that fall to a third within `reach` bins on both sides: carriers, not a signal's skirt."""
    middle, bins = white[..., reach:-reach], white.shape[-1]

    def higher_side(apart: int) -> np.ndarray:
        below, above = (white[..., reach + step : bins - reach + step] for step in (-apart, apart))
        return np.maximum(below, above)

    peaks = np.zeros_like(white)
    peaks[..., reach:-reach] = middle * (middle >= np.maximum(higher_side(1), 3 * higher_side(reach)))
    return peaks
