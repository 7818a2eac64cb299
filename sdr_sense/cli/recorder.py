"""One recording: go round the tunings, and write what the radio delivers."""

import logging
import math
import shutil
from itertools import cycle
from pathlib import Path
from threading import Event
from typing import Any

from sdr_sense.bands import Band, check_bands
from sdr_sense.cli.receivers import open_receiver
from sdr_sense.cli.selection import Selection
from sdr_sense.cli.settings import Settings
from sdr_sense.cli.signals import on_stop_signal
from sdr_sense.detection.tolerances import TOLERANCES
from sdr_sense.dsp import clipped_share
from sdr_sense.errors import InputError, RadioError
from sdr_sense.files import user_path
from sdr_sense.outputs.base import OutputOptions, output_path
from sdr_sense.radios import CaptureFailed, IQRadio
from sdr_sense.radios.recordings.sigmf_meta import DATA, META, band_fields, sigmf_stem
from sdr_sense.radios.recordings.writer import SigmfWriter
from sdr_sense.sensing.tunings import plan_groups, reachable
from sdr_sense.units import format_bytes, format_hz, format_range, format_seconds

log = logging.getLogger(__name__)

_STAY_S = 0.1  # on each tuning of a scan: several times what a retune costs
_GIVE_UP_S = 30.0  # with no first sample


def run_recorder(source: str, file: str, settings: Settings) -> None:
    inputs = tuple(user_path(name) for name in (*settings.plan, source.removeprefix("sim:")) if name)
    allowed = OutputOptions(inputs, settings.overwrite)
    meta_path, data_path = (output_path(sigmf_stem(file) + suffix, allowed) for suffix in (META, DATA))
    selection, stop = Selection(settings), Event()
    refusal = "is already a recording; SOURCE must be a radio, such as rtlsdr, hackrf or sim"
    with open_receiver(source, settings.radio_options() | {"center_hz": None}, refusal) as radio:
        if settings.center is not None:
            if selection.given:
                raise InputError("--center and -f or --plan both say where to tune; give only one of them")
            bands, centers_hz = [], [settings.center]
            _check_reach(radio, [Band("--center", settings.center - 0.5, settings.center + 0.5)])
        else:
            bands = selection.bands([radio])
            centers_hz = _centers_hz(radio, bands)
        duration_s = settings.duration or radio.duration_s or math.inf
        if duration_s == math.inf and not radio.live:
            raise InputError("this scene never ends, and would soon fill the disk; say how long to record with -e")
        _check_room(data_path, duration_s, radio.sample_rate_hz)
        radio.start(centers_hz, min((band.width_hz for band in bands), default=radio.span_hz), None)
        where = format_hz(centers_hz[0]) if len(centers_hz) == 1 else f"{len(centers_hz)} centre frequencies in turn"
        log.info("Recording %s; Ctrl-C stops.", where)
        writer = SigmfWriter(meta_path, data_path, radio.sample_rate_hz, radio.epoch_s, _fields(radio, bands))
        with writer, on_stop_signal(stop.set):
            _record(radio, centers_hz, duration_s, writer, stop)
        _report(radio, writer)


def _check_reach(radio: IQRadio, bands: list[Band]) -> None:
    for band, inside in zip(bands, reachable(bands, radio.ranges_hz), strict=True):
        if not inside:
            ranges = ", ".join(format_range(*range_hz) for range_hz in radio.ranges_hz)
            raise InputError(f"{format_hz(band.center_hz)} is outside what {radio.name} can tune; stay in {ranges}")


def _centers_hz(radio: IQRadio, bands: list[Band]) -> list[float]:
    """The tunings that `run` would use. Each band gets two offsets, since DC and spurs move with the tuning."""
    if not bands:
        raise InputError("say where to tune, with --center HZ, -f LOW:HIGH or --plan NAME")
    check_bands(bands)
    _check_reach(radio, bands)
    groups = plan_groups(bands, radio.ranges_hz, radio.span_hz, tunable=True)
    rounds = range(max(len(group.visits) for group in groups))
    visits = (group.visits[k % len(group.visits)] for k in rounds for group in groups)
    return list(dict.fromkeys(tuning.center_hz for visit in visits for tuning in visit))


def _check_room(path: Path, duration_s: float, sample_rate_hz: float) -> None:
    least_bytes = 2 * duration_s * sample_rate_hz
    free_bytes = shutil.disk_usage(path.parent).free
    if free_bytes < least_bytes < math.inf:
        raise InputError(
            f"{format_seconds(duration_s)} takes at least {format_bytes(least_bytes)}, and "
            f"{format_bytes(free_bytes)} is free there; shorten -e, or record to another disk"
        )


def _fields(radio: IQRadio, bands: list[Band]) -> dict[str, Any]:
    settings = (f"{key}={value}" for key, value in radio.settings.items() if key != "sample_rate_hz")
    return {"core:hw": ", ".join([radio.name, *settings])} | band_fields(bands)


def _record(radio: IQRadio, centers_hz: list[float], duration_s: float, writer: SigmfWriter, stop: Event) -> None:
    rate_hz, look = radio.sample_rate_hz, radio.framing.look_samples
    # Whole looks, so that a replay cuts the samples as a live run does. A short recording still gets round.
    stay_s = min(_STAY_S, duration_s / len(centers_hz) / 2 - radio.retune_s)
    tunings = (center_hz for center_hz in cycle(centers_hz) for _ in range(max(int(stay_s * rate_hz / look), 1)))
    end_s, clips = radio.now_s + _GIVE_UP_S, False
    while not stop.is_set():
        center_hz = next(tunings)
        try:
            samples, t_s = radio.read(center_hz, look)
        except CaptureFailed:
            if radio.now_s >= end_s:
                return
            if not radio.healthy:
                radio.wait_until(radio.now_s + 0.05)
            continue
        if not writer.samples:
            end_s = t_s + max(duration_s, 1 / rate_hz)
        wanted = round(min((end_s - t_s) * rate_hz, look))
        if wanted > 0:
            writer.write(values := samples.view(samples.real.dtype)[: 2 * wanted], center_hz, t_s)
            if not clips and (clips := clipped_share(values[None])[0] > TOLERANCES.max_clipped):
                _warn_of_clipping(radio, center_hz)
        if wanted < look:
            return


def _warn_of_clipping(radio: IQRadio, center_hz: float) -> None:
    """A recording has one gain throughout, so it cannot step down as a run does."""
    advice = f"Record again with -g {radio.lower_gain.setting}" if radio.lower_gain else radio.gain_advice(True)
    log.warning("The samples clip at %s. %s.", format_hz(center_hz), advice)


def _report(radio: IQRadio, writer: SigmfWriter) -> None:
    if writer.samples:
        length = format_seconds(writer.samples / radio.sample_rate_hz)
        size = format_bytes(writer.data_path.stat().st_size)
        log.info("Wrote %s of samples (%s). Replay it with: sdr-sense run %s", length, size, writer.meta_path)
    if writer.gaps:
        log.warning("Samples were lost %d times; the metadata marks each gap. A lower -s may help.", writer.gaps)
    if not writer.samples:
        raise RadioError(f"{radio.name} delivered no samples, so nothing was written; try `sdr-sense devices`")
    if not radio.healthy:
        raise RadioError(f"{radio.name} was lost and did not come back; check its cable and power")
