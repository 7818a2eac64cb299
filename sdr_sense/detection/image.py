"""A receiver's I and Q never match, so a strong signal has a faint mirror image on the other side of DC."""

import numpy as np

from sdr_sense.detection.statistics import from_db
from sdr_sense.detection.tolerances import TOLERANCES
from sdr_sense.dsp import transform


def without_images(samples: np.ndarray, power: np.ndarray, suspect: np.ndarray) -> np.ndarray:
    """The spectrogram `power`, less whatever in the `suspect` bins, (looks, bins), is a copy of the mirror bin.

    A real signal there is independent of the mirror, and stays.
    """
    bins = power.shape[2]
    spectra, (looks, places) = transform(samples, bins), np.nonzero(suspect)
    seen, mirror = spectra[looks, :, places], spectra[looks, :, -places]  # (suspect bins, frames)
    sums = np.zeros((2, *suspect.shape), np.complex64)
    sums[:, looks, places] = (seen * mirror).sum(axis=1), (np.abs(mirror) ** 2).sum(axis=1)
    # The imbalance changes slowly with frequency, and a fit to one bin alone would take some noise with it.
    shared, strength = sums[:, looks[:, None], (places[:, None] + np.arange(-4, 5)) % bins].sum(axis=2)
    gain = shared / np.maximum(strength.real, 1e-30)
    gain /= np.maximum(np.abs(gain) / from_db(-TOLERANCES.image_db / 2), 1)
    cleaned = power.copy()
    cleaned[looks, :, places] = np.abs(seen - gain[:, None] * mirror.conj()) ** 2
    return cleaned
