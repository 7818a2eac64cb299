"""A receiver's I and Q never match, so a strong signal has a faint mirror image on the other side of DC."""

import numpy as np

from sdr_sense.detection.passband import mirrored
from sdr_sense.dsp import transform

FAINTER = 10**-2.5  # an image has at most this share of the signal's power


def without_images(samples: np.ndarray, fft_size: int, suspect: np.ndarray) -> np.ndarray:
    """The spectrogram, less whatever in the `suspect` bins, (looks, bins), is a copy of the mirror bin.

    A real signal there is independent of the mirror, and stays.
    """
    spectra = transform(samples, fft_size)
    sources = mirrored(spectra).conj()
    shared = (spectra * sources.conj()).sum(axis=1) * suspect
    strength = (np.abs(sources) ** 2).sum(axis=1) * suspect
    # The imbalance changes slowly with frequency, and a fit to one bin alone would take some noise with it.
    shared, strength = (sum(np.roll(sums, step, axis=1) for step in range(-4, 5)) for sums in (shared, strength))
    gain = suspect * shared / np.maximum(strength, 1e-30)
    gain /= np.maximum(np.abs(gain) / FAINTER**0.5, 1)
    return np.abs(spectra - gain[:, None].astype(np.complex64) * sources) ** 2
