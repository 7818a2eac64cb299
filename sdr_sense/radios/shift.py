"""A recording that was made behind a frequency converter, shown at the antenna's frequencies."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sdr_sense.bands import Band, round_grid
from sdr_sense.capture import Capture
from sdr_sense.errors import InputError
from sdr_sense.radios.base import Radio
from sdr_sense.units import format_mhz, format_range


def shifted_ranges(ranges_hz: Sequence[tuple[float, float]], shift_hz: float, name: str) -> list[tuple[float, float]]:
    """What lies above 0 Hz at the antenna."""
    ranges = [(max(low + shift_hz, 0.0), high + shift_hz) for low, high in ranges_hz if high + shift_hz > 0]
    if not ranges:
        extent = format_range(ranges_hz[0][0], ranges_hz[-1][1])
        raise InputError(
            f"--shift puts all of {name} ({extent}) below 0 Hz; give the frequency at the antenna less the radio's"
        )
    return ranges


class Shifted(Radio):
    tunable = False
    live = False

    def __init__(self, recording: Radio, shift_hz: float) -> None:
        self.recording, self.shift_hz = recording, shift_hz
        self.ranges_hz = shifted_ranges(recording.ranges_hz, shift_hz, recording.name)
        self.name, self.files, self.span_hz = recording.name, recording.files, recording.span_hz
        self.simulated, self.clock_hz, self.duration_s = recording.simulated, recording.clock_hz, recording.duration_s

    @property
    def now_s(self) -> float:
        return self.recording.now_s

    @property
    def epoch_s(self) -> float | None:
        return self.recording.epoch_s

    @property
    def progress(self) -> float | None:
        return self.recording.progress

    @property
    def settings(self) -> dict[str, str | float]:
        settings = self.recording.settings | {"shift_hz": self.shift_hz}
        if "center_hz" in settings:
            settings["center_hz"] = float(settings["center_hz"]) + self.shift_hz
        return settings

    def default_bands(self) -> list[Band]:
        bands = []
        for band in self.recording.default_bands():
            if band.low_hz + self.shift_hz >= 0:
                by_center = band.name == format_mhz(band.center_hz)
                name = format_mhz(band.center_hz + self.shift_hz) if by_center else band.name
                low_hz, high_hz = band.low_hz + self.shift_hz, band.high_hz + self.shift_hz
                bands.append(replace(band, name=name, low_hz=low_hz, high_hz=high_hz))
        return bands or round_grid(self.ranges_hz)

    def start(self, centers_hz: Sequence[float], narrowest_hz: float, dwell_s: float | None) -> None:
        self.recording.start([hz - self.shift_hz for hz in centers_hz], narrowest_hz, dwell_s)

    def preview(self) -> Iterator[Capture]:
        return map(self._at_antenna, self.recording.preview())

    def capture(self, center_hz: float, most_looks: int = 1) -> Capture:
        return self._at_antenna(self.recording.capture(center_hz - self.shift_hz, most_looks))

    def _at_antenna(self, capture: Capture) -> Capture:
        return replace(capture, bins_hz=capture.bins_hz + self.shift_hz)

    def wait_until(self, now_s: float) -> None:
        self.recording.wait_until(now_s)

    def close(self) -> None:
        self.recording.close()
