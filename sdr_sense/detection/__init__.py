"""From a capture to idle, busy or unknown for each band."""

from sdr_sense.detection.calibration import Calibration
from sdr_sense.detection.detector import Detector
from sdr_sense.detection.findings import CAUSES, VERDICT_OF, Cause, Findings, Spectrum, Verdict
from sdr_sense.detection.reward import bits_per_hz

__all__ = ["CAUSES", "VERDICT_OF", "Calibration", "Cause", "Detector", "Findings", "Spectrum", "Verdict", "bits_per_hz"]
