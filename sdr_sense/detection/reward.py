"""The achievable rate. A receiver cannot measure a link, so this is Shannon's bound at an SNR that the user states.

bits per second and hertz = log2(1 + SNR / (1 + I))        I is the interference, as a multiple of the noise
"""

import numpy as np


def bits_per_hz(link_snr_db: float, interference: np.ndarray | float = 0.0) -> np.ndarray:
    return np.log2(1 + 10 ** (link_snr_db / 10) / (1 + interference))
