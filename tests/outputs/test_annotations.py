import numpy as np
import pytest
import sigmf

from sdr_sense import Band, Sensor, open_radio
from sdr_sense.errors import InputError
from sdr_sense.outputs import OutputOptions, make_output
from sdr_sense.radios.recordings import iq
from tests.radios.recordings.iq_files import (
    BUSY,
    CENTER_HZ,
    LOOK,
    NAME,
    QUIET,
    RATE_HZ,
    chunk,
    encode,
    fmt,
    meta,
    put,
    scene,
    wav,
)

BANDS = [Band('say "busy"', *BUSY), Band("quiet", *QUIET)]
BURSTS = [(10 * LOOK, 2 * LOOK), (30 * LOOK, 15 * LOOK)]
IQ = scene(100 * LOOK, on=np.concatenate([np.arange(first, first + count) for first, count in BURSTS]))


def annotate(source, target, bands=BANDS, **options):
    with Sensor([open_radio(source, **options)], bands, pfa=1e-6, seed=1) as sensor:
        output = make_output(
            f"sigmf:{target}", sensor.run, OutputOptions(tuple(sensor.radios[0].files), overwrite=True)
        )
        output.open()
        observations = []
        for step in sensor.steps():
            output.write(step)
            observations += [o for looks in step.looks for o in looks.observations(sensor.names)]
        output.close(sensor.status())
    result = sigmf.fromfile(f"{target}.sigmf-meta")
    result.validate()
    return result, observations


def stretches(result, band=BANDS[0]):
    return [
        (a["core:sample_start"], a["core:sample_count"])
        for a in result.get_annotations()
        if (a["core:label"], a["core:freq_lower_edge"], a["core:freq_upper_edge"])
        == (band.name, band.low_hz, band.high_hz)
    ]


@pytest.mark.parametrize("batch_looks", [1, 7, 1000])
def test_bursts_are_annotated_whole_however_the_replay_is_batched(tmp_path, monkeypatch, batch_looks):
    monkeypatch.setattr(iq, "_BATCH_SAMPLES", batch_looks * LOOK)
    result, _ = annotate(put(tmp_path / f"{NAME}.cf32", encode(IQ, "cf32")), tmp_path / "notes")
    assert stretches(result) == BURSTS
    assert stretches(result, BANDS[1]) == []
    assert result.read_samples() == pytest.approx(IQ, abs=1e-6)


def test_the_annotations_of_a_wav_file_lead_to_its_samples(tmp_path):
    source = put(
        tmp_path / "x_433920kHz.wav", wav(fmt(), chunk(b"data", encode(IQ, "cs16")), chunk(b"LIST", bytes(40)))
    )
    result, observations = annotate(source, tmp_path / "notes")
    assert np.abs(result.read_samples(*BURSTS[0]) - IQ[10 * LOOK : 12 * LOOK]).max() < 1e-4
    assert annotate(tmp_path / "notes", tmp_path / "again")[1] == observations


def test_a_stretch_ends_at_a_retune_and_counts_samples_not_time(tmp_path):
    scan = [(0, 0, "00:00:00"), (35, 1e6, "00:00:01"), (40, 0, "00:00:02")]
    captures = [
        {"sample_start": look * LOOK, "frequency": CENTER_HZ + hz, "datetime": f"2025-01-01T{time}Z"}
        for look, hz, time in scan
    ]
    put(tmp_path / "x.sigmf-data", encode(IQ, "cs16"))
    result, _ = annotate(put(tmp_path / "x.sigmf-meta", meta(captures)), tmp_path / "notes")
    assert stretches(result) == [BURSTS[0], (30 * LOOK, 5 * LOOK), (40 * LOOK, 5 * LOOK)]
    assert [c["core:datetime"][11:19] for c in result.get_captures()] == [time for *_, time in scan]


def test_a_conforming_dataset_is_not_named_by_other_metadata(tmp_path):
    put(tmp_path / "x.sigmf-data", encode(IQ, "cs16"))
    result, _ = annotate(put(tmp_path / "x.sigmf-meta", meta()), tmp_path / "notes")
    assert result.get_global_field("core:metadata_only") and not result.get_global_field("core:dataset")
    assert stretches(result) == BURSTS


def test_with_a_span_only_what_was_seen_is_annotated(tmp_path):
    source = put(tmp_path / f"{NAME}.cu8", encode(IQ, "cu8"))
    result, observations = annotate(source, tmp_path / "notes", span_hz=30e3)
    marked = [look for first, count in stretches(result) for look in range(first, first + count, LOOK)]
    assert marked == [round(o.t_s * RATE_HZ) for o in observations if o.verdict == "busy" and o.band == BANDS[0].name]
    assert marked


def test_in_another_folder_it_is_metadata_only(tmp_path):
    (tmp_path / "out").mkdir()
    result, _ = annotate(put(tmp_path / f"{NAME}.cu8", encode(IQ, "cu8")), tmp_path / "out" / "notes")
    assert result.get_global_field("core:metadata_only")
    assert stretches(result) == BURSTS


def test_annotations_named_after_a_raw_file_do_not_become_its_metadata(tmp_path):
    source = put(tmp_path / f"{NAME}.cu8", encode(IQ, "cu8"))
    annotate(source, tmp_path / NAME, center_hz=CENTER_HZ + 10e3)
    assert annotate(source, tmp_path / NAME)[0].get_captures()[0]["core:frequency"] == CENTER_HZ


def test_the_recordings_own_metadata_is_never_replaced(tmp_path):
    put(tmp_path / "x.sigmf-data", encode(IQ, "cs16"))
    with pytest.raises(InputError, match="an input"):
        annotate(put(tmp_path / "x.sigmf-meta", meta()), tmp_path / "x")


def test_a_source_with_no_stored_samples_is_refused(tmp_path):
    with pytest.raises(InputError, match="sdr-sense record"):
        annotate("sim", tmp_path / "notes")
