"""The sensing loop, and the evidence and advice that it builds up."""

from sdr_sense.sensing.alarms import Alarm
from sdr_sense.sensing.occupancy import Goal
from sdr_sense.sensing.patterns import Outage, Pattern
from sdr_sense.sensing.records import Event, Looks, Observation, Run, Step
from sdr_sense.sensing.sensor import Sensor
from sdr_sense.sensing.status import Advice, BandStatus, Status
from sdr_sense.sensing.totals import Totals

__all__ = [
    "Advice",
    "Alarm",
    "BandStatus",
    "Event",
    "Goal",
    "Looks",
    "Observation",
    "Outage",
    "Pattern",
    "Run",
    "Sensor",
    "Status",
    "Step",
    "Totals",
]
