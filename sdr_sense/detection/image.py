"""Removes IQ images. A receiver's I and Q never match, so a strong signal has a faint copy on the other side of DC.

    Y[k] = X[k] + g × conj(X[-k])           X is the true spectrum of a frame, Y the received one, k the bin from DC
    g ≈ Σ Y[k] Y[-k] / Σ |Y[-k]|²           summed over a look's frames and a few neighbouring bins

Subtracting g × conj(Y[-k]) removes the image. A real signal in bin k is independent of bin -k, so it stays.
This needs a second FFT, so it is done only for the looks in which a detection may be an image.
"""

from dataclasses import replace

import numpy as np

from sdr_sense.detection.bands import BandResults, BandTests
from sdr_sense.detection.boxes import Boxes
from sdr_sense.detection.findings import Cause
from sdr_sense.detection.hits import Hits, detect
from sdr_sense.detection.shape import mirrored
from sdr_sense.detection.statistics import from_db
from sdr_sense.detection.tolerances import TOLERANCES
from sdr_sense.dsp import transform

_MAX_IMAGE_SHARE = 3 * from_db(-TOLERANCES.image_rejection_db)  # of the mirror bin's power, with room for its scatter
# The weakest images, as multiples of the noise, that could set off a band, could make a box, and are subtracted.
_MIN_BAND_IMAGE, _MIN_BOX_IMAGE, _MIN_SUBTRACTED_IMAGE = 0.1, 0.5, 1 / 30
# g changes slowly with frequency, and a fit to one bin alone would subtract some of the noise too.
_FIT_OFFSETS = np.arange(-4, 5)


def retest_bands(hits: Hits, tests: BandTests, results: BandResults) -> None:
    """Where a band may have fired on nothing but an image, test it again without. `results` is changed in place."""
    max_images = _max_images(hits.ratio)
    suspect = (results.cause != Cause.NOISE_ONLY.value) & (tests.span.maxima(max_images) > _MIN_BAND_IMAGE)
    if not np.count_nonzero(suspect):
        return
    suspect &= tests.span.maxima(hits.ratio - max_images) < tests.carrier_threshold
    looks = np.flatnonzero(suspect.any(axis=1))
    if len(looks):
        for result, retested in zip(results, tests.run(without_images(hits, looks)), strict=True):
            result[looks] = np.where(suspect[looks], retested, result[looks])


def looks_with_image_boxes(hits: Hits, boxes: Boxes) -> np.ndarray:
    """The numbers of the looks in which an image could explain more than half of some box's power."""
    if not len(boxes.box.look) or hits.ratio.max() * _MAX_IMAGE_SHARE < _MIN_BOX_IMAGE:
        return np.empty(0, int)
    box, bins = boxes.box, len(hits.capture.bins_hz)
    first, last = hits.capture.bins_hz.searchsorted(boxes.bins_hz[[box.first, box.stop - 1]])
    mirror_bins = np.stack([bins - last, np.minimum(bins - first + 1, bins - 1)], axis=1)
    mirror_cells = np.minimum((mirror_bins + bins * box.look[:, None]).ravel(), hits.ratio.size - 1)
    mirror_sums = np.add.reduceat(hits.ratio.ravel(), mirror_cells)[::2]
    max_image_hz = mirror_sums * _MAX_IMAGE_SHARE * hits.capture.bin_hz
    return np.unique(box.look[max_image_hz > box.power_hz * box.share / 2])


def without_images(hits: Hits, looks: np.ndarray) -> Hits:
    """The hits of these looks alone, with their images subtracted."""
    capture, noise = hits.capture.looks(looks), hits.noise
    assert capture.samples is not None
    suspect = _max_images(hits.ratio[looks]) > _MIN_SUBTRACTED_IMAGE
    capture = replace(capture, power=_subtract_images(capture.samples, capture.power, suspect))
    noise = noise._replace(whitened_psd=capture.mean_power * noise.floor.weights, gain=noise.gain[looks])
    return detect(capture, noise, hits.used)


def _max_images(ratio: np.ndarray) -> np.ndarray:
    """The strongest image that each bin could hold."""
    return mirrored(ratio) * _MAX_IMAGE_SHARE


def _subtract_images(samples: np.ndarray, power: np.ndarray, suspect: np.ndarray) -> np.ndarray:
    """A copy of the spectrogram `power`, corrected in the `suspect` bins, (looks, bins)."""
    bin_count = power.shape[2]
    spectra = transform(samples, bin_count)
    looks, bins = np.nonzero(suspect)
    received, mirror = spectra[looks, :, bins], spectra[looks, :, -bins]  # (suspect bins, frames)

    sums = np.zeros((2, *suspect.shape), np.complex64)
    sums[:, looks, bins] = (received * mirror).sum(axis=1), (np.abs(mirror) ** 2).sum(axis=1)
    neighbours = (bins[:, None] + _FIT_OFFSETS) % bin_count
    cross, mirror_power = sums[:, looks[:, None], neighbours].sum(axis=2)
    imbalance = cross / np.maximum(mirror_power.real, 1e-30)
    max_imbalance = from_db(-TOLERANCES.image_rejection_db / 2)  # an amplitude
    imbalance /= np.maximum(np.abs(imbalance) / max_imbalance, 1)

    cleaned = power.copy()
    cleaned[looks, :, bins] = np.abs(received - imbalance[:, None] * mirror.conj()) ** 2
    return cleaned
