"""The sensing loop with a list of signals for its goal."""

from sdr_sense.sensing.scan.records import ScanStatus, Signal
from sdr_sense.sensing.scan.scanner import Scanner, scan

__all__ = ["ScanStatus", "Scanner", "Signal", "scan"]
