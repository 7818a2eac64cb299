"""From a capture to a verdict for each band: idle, busy or unknown.

To follow one look, read these in order:

    detector.py   the steps from a capture to its findings
    model.py      the noise that each bin should hold: shape × level × gain
    floor.py      that noise at one tuning, and each look's gain over it
    hits.py       power / noise, summed over time-frequency tiles
    bands.py      the CFAR thresholds for those tiles; a scan uses boxes.py instead

The floor is learnt off that path. references.py picks the tunings to measure, and noise_map.py keeps their spectra.
fitting.py makes a floor of them with quiet.py, shape.py and level.py, and features.py tests it for a hidden signal.
"""

from sdr_sense.detection.boxes import Box, Boxes
from sdr_sense.detection.calibration import Calibration
from sdr_sense.detection.detector import Detector, DetectorOptions
from sdr_sense.detection.faults import ReferenceClock, Remedies
from sdr_sense.detection.findings import CAUSES, VERDICT_OF, Cause, Findings, Spectrum, Verdict
from sdr_sense.detection.hits import Hits, detect
from sdr_sense.detection.model import ExpectedNoise, NoiseModel
from sdr_sense.detection.references import Measurement
from sdr_sense.detection.reward import bits_per_hz

__all__ = [
    "CAUSES",
    "VERDICT_OF",
    "Box",
    "Boxes",
    "Calibration",
    "Cause",
    "Detector",
    "DetectorOptions",
    "ExpectedNoise",
    "Findings",
    "Hits",
    "Measurement",
    "NoiseModel",
    "ReferenceClock",
    "Remedies",
    "Spectrum",
    "Verdict",
    "bits_per_hz",
    "detect",
]
