"""What a radio is asked for (`Tuning`), and what it hands to the detector (`Capture`).

Frequencies are in Hz at the antenna, and times in seconds. Power is linear and per bin, 1 at full scale (`dsp.py`).
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from sdr_sense.dsp import BLOCK_SAMPLES, clipped_share, spectrogram

USABLE_SHARE = 0.8  # of a tunable radio's sample rate; the rest is filter edge and aliases
NOTCH_SHARE = 0.01  # of the sample rate, on each side of a tuning's centre, may be hidden by the DC spike
USUAL_CLOCK_HZ = 28.8e6  # an RTL-SDR's crystal


@dataclass(frozen=True, eq=False)
class Tuning:
    """Where to tune, and the frequency ranges to judge there. The same object comes back at every visit."""

    center_hz: float
    bands: np.ndarray  # (n,) band numbers
    low_hz: np.ndarray  # (n,) each band's edges, or those of its part if it is wider than one tuning
    high_hz: np.ndarray
    parts: np.ndarray  # (n,) how many tunings the band takes; they share its false-alarm rate


@dataclass(frozen=True, eq=False)
class Capture:
    """Consecutive looks at one tuning. A live radio gives those of one visit; a replay gives many, for speed.

    A sweep log is the case of one frame a look and no samples.
    """

    power: np.ndarray  # (looks, frames, bins) float32, linear, 1 at full scale; NaN where a log has no value
    bins_hz: np.ndarray  # (bins,) centres, rising; evenly spaced except in a sweep log
    bin_hz: float
    t_s: np.ndarray  # (looks,) when each began, on the radio's clock
    duration_s: float  # of one look
    clipped: np.ndarray  # (looks,) share of values at the converter's limits
    samples: np.ndarray | None = None  # (looks, 2 * look_samples) I, Q, I, Q... in the source's own type
    hops: np.ndarray | None = None  # (bins,) which row of a sweep each bin came from
    averages: float | None = None  # independent powers behind each cell; None if that must be measured
    leak_bins: int = 0  # how far the window spreads a signal, where that is known

    @classmethod
    def from_iq(
        cls,
        samples: np.ndarray,
        center_hz: float,
        sample_rate_hz: float,
        fft_size: int,
        t_s: np.ndarray,
        block_samples: int = BLOCK_SAMPLES,
    ) -> Self:
        """`samples` is interleaved I and Q, (looks, values), and `t_s` is when each look began."""
        bin_hz = sample_rate_hz / fft_size
        bins_hz = center_hz + np.arange(-fft_size // 2, fft_size // 2) * bin_hz
        duration_s = samples.shape[1] / 2 / sample_rate_hz
        power = spectrogram(samples, fft_size, block_samples)
        return cls(power, bins_hz, bin_hz, t_s, duration_s, clipped_share(samples), samples, averages=1, leak_bins=2)

    @cached_property
    def mean_power(self) -> np.ndarray:
        """Of each look, (looks, bins). A product is much the fastest way to add along the frames."""
        frames = self.power.shape[1]
        return self.power[:, 0] if frames == 1 else np.full(frames, 1 / frames, np.float32) @ self.power

    def place_of(self, hz: np.ndarray) -> np.ndarray:
        """Frequencies as fractional bin numbers. One in a gap of a sweep log lands just after the bin below the gap.

        All are lowered by a thousandth of a bin, so that rounding cannot put an edge on either side of a bin's centre.
        """
        after = np.searchsorted(self.bins_hz, hz).clip(0, len(self.bins_hz) - 1)
        return (
            np.maximum(after + (hz - self.bins_hz[after]) / self.bin_hz, np.where(after, after - 0.99, -np.inf)) - 1e-3
        )

    @property
    def center_hz(self) -> float:
        """Of an IQ capture: the frequency at DC."""
        return float(self.bins_hz[len(self.bins_hz) // 2])

    @property
    def range_hz(self) -> tuple[float, float]:
        """The outer edges of what it shows."""
        if self.samples is not None:
            return float(self.bins_hz[0]), float(self.bins_hz[-1]) + self.bin_hz
        return float(self.bins_hz[0]) - self.bin_hz / 2, float(self.bins_hz[-1]) + self.bin_hz / 2

    def looks(self, keep: slice | np.ndarray) -> Self:
        """Only these of its looks."""
        samples = None if self.samples is None else self.samples[keep]
        return replace(self, power=self.power[keep], t_s=self.t_s[keep], clipped=self.clipped[keep], samples=samples)
