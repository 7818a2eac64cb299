"""From a capture to idle, busy or unknown for each band."""

from sdr_sense.detection.boxes import Box, Boxes
from sdr_sense.detection.calibration import Calibration
from sdr_sense.detection.detector import Detector, DetectorOptions
from sdr_sense.detection.faults import Clock, Remedies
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
    "Clock",
    "Detector",
    "DetectorOptions",
    "ExpectedNoise",
    "Findings",
    "Hits",
    "Measurement",
    "NoiseModel",
    "Remedies",
    "Spectrum",
    "Verdict",
    "bits_per_hz",
    "detect",
]
