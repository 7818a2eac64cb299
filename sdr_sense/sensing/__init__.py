"""The sensing loop, and the occupancy and advice that it builds up."""

from sdr_sense.sensing.occupancy import Totals
from sdr_sense.sensing.receiver import Goal
from sdr_sense.sensing.records import Event, Looks, Observation, Step
from sdr_sense.sensing.sensor import Sensor
from sdr_sense.sensing.status import Advice, BandStatus, Status, summarise

__all__ = [
    "Advice",
    "BandStatus",
    "Event",
    "Goal",
    "Looks",
    "Observation",
    "Sensor",
    "Status",
    "Step",
    "Totals",
    "summarise",
]
