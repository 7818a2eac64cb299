"""From a verdict to an achievable rate, and to the reward that a policy learns from.

    efficiency = log2(1 + SNR / (1 + I)) in bit/s/Hz if idle, and otherwise 0
    rate_bps   = efficiency × width
    reward     = efficiency / (the efficiency with no interference)     for the goals free and survey
                 the same × width / (the greatest width)                for the goal rate
                 1 if busy, and otherwise 0                             for the goal busy

SNR is the link SNR that the user states, and I the measured interference over the noise, both as linear ratios.
The scale depends only on the settings, so rewards always lie between 0 and 1.
"""

from dataclasses import dataclass

import numpy as np

from sdr_sense.capture import Tuning
from sdr_sense.detection import bits_per_hz
from sdr_sense.sensing.occupancy import Goal
from sdr_sense.sensing.records import BUSY, IDLE


@dataclass(frozen=True)
class Rewards:
    goal: Goal
    link_snr_db: float
    widths_hz: np.ndarray  # (bands,)

    def of(self, tuning: Tuning, verdict: np.ndarray, interference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The rate in bit/s, and the reward. All arrays are (looks, ranges of the tuning)."""
        efficiency = np.where(verdict == IDLE, bits_per_hz(self.link_snr_db, interference), 0.0).astype(float)
        reward = np.minimum(efficiency / bits_per_hz(self.link_snr_db), 1.0)
        if self.goal == "rate":
            reward *= self.widths_hz[tuning.bands] / self.widths_hz.max()
        elif self.goal == "busy":
            reward = (verdict == BUSY).astype(float)
        return efficiency * (tuning.high_hz - tuning.low_hz), reward
