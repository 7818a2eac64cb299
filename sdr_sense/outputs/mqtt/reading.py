"""What a sensor has published, checked before it is believed. Keys that a later release may add are passed over."""

from datetime import UTC, datetime, time
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from sdr_sense.bands import MAX_BANDS
from sdr_sense.errors import InputError
from sdr_sense.sensing import Advice, BandStatus, Event, Goal, Status
from sdr_sense.sensing.alarms import Alarm
from sdr_sense.sensing.patterns import Pattern
from sdr_sense.sensing.sites import SiteResults
from sdr_sense.sensing.status import RadioStatus
from sdr_sense.sensing.wording import alarm_line
from sdr_sense.units import format_bytes

MOST_BYTES = 8_000_000  # a summary of the most bands that a sensor takes has 5 MB
_MOST_EVENT_BYTES = 500_000
_EPOCH = datetime.fromtimestamp(0, UTC)

Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0, le=1e15)]
Count = Annotated[int, Field(ge=0, le=10**15)]
Level = Annotated[float, Field(ge=-1000, le=1000)]
Name = Annotated[
    str, Field(max_length=1000, pattern=r"^[^\x00-\x1f\x7f-\x9f]*$")
]  # a terminal obeys control characters
Hertz = Annotated[float, Field(ge=-1e15, le=1e15)]


class _Message(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)


class _Band(_Message):
    band: Name
    low_hz: Hertz
    high_hz: Hertz
    looks: Count
    unknown_looks: Count = 0
    occupancy: Share | None
    occupancy_low: Share | None = None
    occupancy_high: Share | None = None
    airtime: Share | None = None
    rate_bps: Amount | None = None
    power_db: Level | None = None
    noise_db: Level | None = None
    rank: Count = 0
    left_out: Name | None = None
    note: str = ""
    snr_db: Level | None = None
    changed_s: Amount | None = None
    occupancy_since: Share | None = None
    forecast: Share | None = None
    samples: Amount | None = None
    verdict: Name | None = None
    cause: Name | None = None
    age_s: float | None = None
    recurring: Share | None = None
    active: bool | None = None


class _Place(_Message):
    bands: Annotated[tuple[Name, ...], Field(min_length=1)]
    low_hz: Hertz
    high_hz: Hertz


class _Alarm(_Place):
    alarm: Count = 0
    own: tuple[Name, ...] = ()
    rise_db: Level | None = None
    start_s: Amount = 0.0
    start: Annotated[AwareDatetime, Field(gt=_EPOCH, lt=_EPOCH.replace(year=9000))] | None = None

    def read(self) -> Alarm:
        start = self.start_s, self.start.timestamp() if self.start else None
        return Alarm(self.alarm, self.bands, self.own, self.low_hz, self.high_hz, self.rise_db, *start)


class _Pattern(_Place):
    at: time = Field(alias="from")
    duration_s: Amount
    days: Count
    of_days: Count
    zone: Name

    def read(self) -> Pattern:
        when = 3600 * self.at.hour + 60 * self.at.minute, self.duration_s, self.days, self.of_days, self.zone
        return Pattern(self.bands, self.low_hz, self.high_hz, *when)


class _Radio(_Message):
    radio: Name = ""
    healthy: bool = True
    settings: dict[str, Any] = {}


class _Settings(_Message):
    pfa: Annotated[float, Field(gt=0, lt=1)] = 0.01


class _Summary(_Message):
    bands: Annotated[list[_Band], Field(min_length=1, max_length=MAX_BANDS)]
    sent: AwareDatetime | None = None
    name_shared: bool = False
    time: AwareDatetime | None = None
    t_s: Amount = 0.0
    goal: Goal = "free"
    slots: Count = 0
    best: Name | None = None
    unreferenced: bool = False
    own: tuple[Name, ...] = ()
    alarms: list[_Alarm] = []
    patterns: list[_Pattern] = []
    radios: list[_Radio] = []
    settings: _Settings = _Settings()


class _Event(_Message):
    time: Name | None = None
    t_s: Amount = 0.0


class _RadioEvent(_Event):
    event: Literal["radio_lost", "radio_back"]
    radio: Name = "its radio"


class _AlarmEvent(_Event, _Alarm):
    event: Literal["alarm", "alarm_end"]
    duration_s: Amount = 0.0
    cleared: bool = True


_EVENTS: TypeAdapter[_RadioEvent | _AlarmEvent] = TypeAdapter(_RadioEvent | _AlarmEvent)


class Summary(NamedTuple):
    results: SiteResults
    sent: datetime | None  # by the sensor's clock


def read_summary(payload: bytes) -> Summary:
    """Raises an `InputError` that says what is wrong with it."""
    if len(payload) > MOST_BYTES:
        raise InputError(f"it is over {format_bytes(MOST_BYTES)}")
    try:
        summary = _Summary.model_validate_json(payload)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        raise InputError(": ".join(filter(None, (" ".join(map(str, first["loc"])), first["msg"])))) from None
    if summary.name_shared:  # the quieter one's figures would pass for those of both
        raise InputError("several sensors have this name; give each its own --name")
    status = Status(
        goal=summary.goal,
        bands=tuple(BandStatus(**vars(band)) for band in summary.bands),
        advice=Advice(summary.best, (), False, False, summary.best, unreferenced=summary.unreferenced),
        slots=summary.slots,
        t_s=summary.t_s,
        time_s=None,
        radios=tuple(RadioStatus(radio.radio, radio.healthy, 0, None, radio.settings) for radio in summary.radios),
        settings={"pfa": summary.settings.pfa},
        own=summary.own,
        alarms=tuple(alarm.read() for alarm in summary.alarms),
        patterns=tuple(pattern.read() for pattern in summary.patterns),
    )
    return Summary(SiteResults(status), summary.sent or summary.time)


def read_event(payload: bytes) -> Event | None:
    """An event that matters beyond its site. None for any other message."""
    try:
        event = _EVENTS.validate_json(payload[:_MOST_EVENT_BYTES])
    except ValidationError:
        return None
    if isinstance(event, _RadioEvent):
        message = f"{event.radio} is {event.event.removeprefix('radio_')}."
        return Event(event.event, event.time, event.t_s, {"radio": event.radio}, message)
    alarm = event.read()
    if event.event == "alarm_end":
        alarm = alarm._replace(duration_s=event.duration_s, cleared=event.cleared)
    return Event(event.event, event.time, event.t_s, alarm.as_dict(), alarm_line(alarm))
