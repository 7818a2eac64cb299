"""The sensing loop that lists signals: a multi-target tracker whose detections are time-frequency boxes.

    boxes -> association -> track_update -> merging -> Track -> Signal
                                                         +-> period -> revisits -> the policy `appointments`
                                                         +-> clips

`scanner.py` runs the loop, and `tracker.py` takes each capture through the three steps that maintain the tracks.

Levels are linear and relative to the noise. `excess` is PSD / noise PSD - 1. `power_hz` is the excess integrated over
frequency: the signal's power over the noise PSD, in Hz. A "view" is the frequency range that one capture shows.
"""

from sdr_sense.sensing.scan.records import ScanStatus, Signal
from sdr_sense.sensing.scan.scanner import Scanner, scan

__all__ = ["ScanStatus", "Scanner", "Signal", "scan"]
