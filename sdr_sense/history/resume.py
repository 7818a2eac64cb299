"""The start of a run with a history: choosing the series to write to, and giving the sensor what earlier runs left."""

import logging
import math
from pathlib import Path

from sdr_sense.history import recordings
from sdr_sense.history.learnt import restore_learnt
from sdr_sense.history.series import Column, Series
from sdr_sense.history.writer import Writer
from sdr_sense.sensing import Sensor, Status
from sdr_sense.sensing.totals import FIELDS
from sdr_sense.units import format_seconds

log = logging.getLogger(__name__)


def radio_settings(status: Status) -> dict[str, dict[str, str | float]]:
    return {radio.radio: dict(radio.settings) for radio in status.radios}


def series_of(sensor: Sensor) -> Series:
    columns = [
        Column(account.radio, *segment)
        for account in sensor.ledger.accounts
        for segment in zip(*(values.tolist() for values in account.segments), strict=True)
    ]
    radios, simulated = radio_settings(sensor.status()), sensor.radios[0].simulated
    return Series(sensor.bands, FIELDS, sensor.goal, sensor.settings, radios, columns, simulated)


def continued_series(sensor: Sensor, series: Series, writer: Writer, recording: Path | None) -> int | None:
    """The number of the stored series that this run adds to or replaces, if there is one."""
    if not recording:
        return next((number for number, stored in writer.series.items() if stored.continues(series)), None)
    number = recordings.earlier_replay(recording, sensor, writer.series)
    if number:
        log.info("The history already holds %s; this replay replaces what it covers.", recording)
    return number


def resume(sensor: Sensor, writer: Writer, path: Path, epoch_s: float, replayed: int | None) -> None:
    """Fill the ledger, the policy, the alarms and the advice.

    `epoch_s` is the Unix time of the run's start. The series `replayed` is left out, since this run replaces it.
    """
    series = writer.series[writer.number]
    earlier = writer.total(series, without=replayed)
    windows = writer.windows(series, -math.inf, math.inf, without=replayed)
    for account, past in zip(sensor.ledger.accounts, series.by_radio(earlier.totals(), windows), strict=True):
        account.resume(past.totals, past.windows)
    sensor.ledger.past_slots = earlier.slots
    if not series.recording:
        restore_learnt(sensor, writer)
    # A recording that is replayed again will raise its own outages again.
    sensor.alarms.remember(writer.outages(-math.inf, epoch_s if replayed else math.inf))

    if earlier.slots:
        sensed = format_seconds(float(earlier.totals().watched_s.max()))
        log.info("Resuming from %s, which holds %s of sensing.", path, sensed)
    now_s = epoch_s + sensor.now_s
    if sensor.epoch_s is None and not replayed:
        log.info("The recording does not say when it was made, so the history files it under the present time.")
    elif not sensor.live and writer.total(series, now_s, now_s + 1, without=replayed).slots:
        log.info("The history already has looks from the minute in which this source begins; both will count.")


def resume_advice(sensor: Sensor, writer: Writer, replayed: int | None) -> None:
    """Start from the advice that the latest run gave. The sensor must have its evidence and daily patterns by now."""
    number, present = writer.latest(-math.inf, math.inf) or (None, None)
    if present and number != replayed:
        sensor.resume(present.best, present.reason)
    else:
        sensor.resume(None, "")
