"""A snapshot in Prometheus's text format. What was never measured is absent, not zero."""

from collections.abc import Iterable, Iterator, Sequence

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from sdr_sense.sensing import Alarm, Status, Totals
from sdr_sense.sensing.sites import SitesStatus

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

# The name of each metric by band, the field of `BandStatus` that it shows, and its help.
_BAND_FIELDS = (
    ("band_occupancy_ratio", "occupancy", "The share of looks at random moments that found a signal."),
    ("band_occupancy_low_ratio", "occupancy_low", "The low end of the occupancy's 95% interval."),
    ("band_occupancy_high_ratio", "occupancy_high", "The high end of the occupancy's 95% interval."),
    ("band_airtime_ratio", "airtime", "The share of the time that a signal was on."),
    ("band_power_dbfs", "power_db", "The mean level in the band."),
    ("band_noise_dbfs", "noise_db", "The mean level that the band would have if empty."),
    ("band_looks_total", "looks", "Looks at the band."),
    ("band_unknown_looks_total", "unknown_looks", "Looks that could not tell idle from busy."),
)


def _family(name: str, text: str, label: str | None, samples: Iterable[tuple[str, float | None]]) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    family = kind(f"sdr_sense_{name}", text, labels=[label] if label else [])
    for key, value in samples:
        if value is not None:
            family.add_metric([key.encode(errors="replace").decode()] if label else [], value)
    return family


class _Snapshot(Collector):
    def __init__(self, status: Status) -> None:
        self._status, self._totals = status, status.totals or Totals.zeros(len(status.bands))

    def collect(self) -> Iterator[Metric]:
        if not isinstance(self._status, SitesStatus):
            yield from self._one_site(self._status.alarms)
            return
        sites = self._status.sites
        alarms = [alarm for site in sites if not site.silent for alarm in site.alarms]
        # A band's worst site changes, so no count across sites would only ever rise.
        yield from (family for family in self._one_site(alarms) if family.type == "gauge")
        for name, text, values in (
            ("site_up", "1 unless the site is silent.", [not site.silent for site in sites]),
            ("site_age_seconds", "The age of the site's figures.", [site.age_s for site in sites]),
            ("site_alarms_open", "Open alarms at the site.", [None if s.silent else len(s.alarms) for s in sites]),
        ):
            yield _family(name, text, "site", zip((site.site for site in sites), values, strict=True))

    def _one_site(self, alarms: Sequence[Alarm]) -> Iterator[Metric]:
        status = self._status
        yield from self._bands({name for alarm in alarms for name in alarm.bands})
        for name, band, text in (
            ("advised", status.advice.best, "The centre of the band to settle on."),
            ("free_now", status.advice.free_now, "The centre of the band that is free now."),
        ):
            centers_hz = [(b.band, (b.low_hz + b.high_hz) / 2) for b in status.bands if b.band == band]
            yield _family(f"{name}_frequency_hertz", text, "band", centers_hz)
        sure = status.advice.sure and all(radio.healthy for radio in status.radios)
        yield _family("advice_sure", "1 once the evidence is enough, unless a radio is lost.", None, [("", sure)])
        yield _family("alarms_open", "Alarms that have not ended.", None, [("", len(alarms))])
        yield _family("alarms_total", "Alarms that have been raised.", None, [("", status.alarms_raised)])
        yield _family("band_own", "1 for each of the user's own bands.", "band", [(name, 1) for name in status.own])
        yield _family("slots_total", "Turns of the sensing loop.", None, [("", status.slots)])
        for name, field, text in (
            ("radio_up", "healthy", "1 while the radio delivers samples."),
            ("radio_losses_total", "losses", "Times that the radio was lost."),
            ("radio_failed_captures_total", "failed_captures", "Captures that failed."),
        ):
            yield _family(name, text, "radio", [(radio.radio, getattr(radio, field)) for radio in status.radios])
        yield _family("dropped_total", "Items that an output could not keep up with.", "output", status.dropped.items())

    def _bands(self, in_alarm: set[str]) -> Iterator[Metric]:
        bands, time_s = self._status.bands, self._status.time_s

        def family(name: str, text: str, values: Sequence[float | None]) -> Metric:
            return _family(name, text, "band", [(b.band, v) for b, v in zip(bands, values, strict=True) if b.looks])

        for name, field, text in _BAND_FIELDS:
            yield family(name, text, [getattr(band, field) for band in bands])
        yield family("band_alarm", "1 while an alarm covers the band.", [band.band in in_alarm for band in bands])
        yield family("band_observed_seconds_total", "Time known as idle or busy.", self._totals.known_s.tolist())
        yield family("band_busy_seconds_total", "Time known as busy.", self._totals.busy_s.tolist())
        seen_s = [None if time_s is None or band.age_s is None else time_s - band.age_s for band in bands]
        yield family("band_last_look_timestamp_seconds", "The Unix time of the last look.", seen_s)


def render_metrics(status: Status) -> bytes:
    return generate_latest(_Snapshot(status))
