"""The sensing loop, and the evidence and advice that it builds up.

To follow one look, read these in order:

    sensor.py         the loop
    hop_schedule.py   where the radio looks next
    receiver.py       from that request to a verdict for each band, by way of detection/
    ledger.py         the seconds and effective samples that each verdict adds
    occupancy.py      each band's busy share
    ranking.py        its expected cost
    advice.py         the band to use

In the statistics here, `samples` are effective samples: independent verdicts, and not IQ samples.
"""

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
