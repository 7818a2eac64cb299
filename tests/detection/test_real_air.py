"""What real air and real tuners do to the noise, through the whole chain."""

import json

import numpy as np
import pytest

from sdr_sense import Band, Sensor, open_radio
from sdr_sense.bands import parse_bands
from sdr_sense.dsp import clipped_share, spectrogram
from sdr_sense.sensing.wording import explanation
from tests.scenes import scene, sense


def idle_share(observations, since_s=0.0, until_s=np.inf, band=None):
    return np.mean([o.verdict == "idle" for o in observations if since_s <= o.t_s < until_s and band in (None, o.band)])


def test_a_smooth_hump_is_idle_with_its_level_shown_and_a_lower_rate():
    hump = {"humps": [{"center": "150M", "width": "34M", "rise_db": 9}]}
    radio = scene(["top=150M:150.2M", "side=142M:142.2M", "foot=175M:175.2M"], noise=hump)
    status, observations, _ = sense(radio, policy="sweep", slots=900)
    top, _, foot = status.bands
    assert idle_share(observations) > 0.95 and status.advice.best == "foot"
    assert top.noise_db - foot.noise_db == pytest.approx(9, abs=1.5) and top.rate_bps < 0.8 * foot.rate_bps


def test_ripple_and_a_clock_comb_leave_empty_channels_idle_and_hide_no_user():
    user = {"center": "611M", "width": "200k", "snr_db": 6}
    radio = scene(["582M:614M:8M"], user, noise={"ripple_db": 3}, receiver={"clock_lines_db": 0})
    _, observations, _ = sense(radio, policy="sweep", slots=60)
    assert idle_share(observations, band="610") == 0
    assert np.mean([idle_share(observations, band=band) for band in ("586", "594", "602")]) > 0.9


def ragged_station(center_hz, period_hz):
    """7.6 MHz about as strong as the noise, with the crests and troughs of multipath."""
    offsets_hz = 200e3 * (np.arange(38) - 18.5)
    snrs_db = -1 + 3 * np.sin(2 * np.pi * offsets_hz / period_hz)
    return [
        {"center": center_hz + offset_hz, "width": 200e3, "snr_db": snr_db}
        for offset_hz, snr_db in zip(offsets_hz.tolist(), snrs_db.tolist(), strict=True)
    ]


@pytest.mark.parametrize("rate", ["2.4M", "20M"])
@pytest.mark.parametrize("period_hz", [1.9e6, 3.1e6])
def test_a_stations_multipath_is_not_taken_for_the_ripple_of_the_noise(rate, period_hz):
    radio = scene(["on=599M:605M", "off=630M:632M"], *ragged_station(602e6, period_hz), receiver={"sample_rate": rate})
    _, observations, _ = sense(radio, policy="sweep", slots=30)
    assert idle_share(observations, band="on") == 0 and idle_share(observations, band="off") > 0.8


@pytest.mark.parametrize("seed", [1, 3])
def test_a_weak_station_in_part_of_a_tuning_is_tested_although_the_rest_is_noise(seed):
    station = {"kind": "ofdm", "center": "598M", "width": "7.6M", "snr_db": -4}
    keys = {"noise": {"ripple_db": 1}, "receiver": {"sample_rate": "20M", "gain_ripple_db": 0}}
    _, observations, _ = sense(scene(["566M:630M:1M"], station, seed=seed, **keys), policy="sweep", slots=30)
    assert np.mean([idle_share(observations, band=f"{mhz}.5") for mhz in range(596, 601)]) < 0.05


@pytest.mark.parametrize("step_db", [-10, 4, 10])
def test_a_tuners_path_switch_is_no_signal(step_db):
    receiver = {"switches": {"310M": step_db}, "noise_lsb": 6 if step_db < 0 else 2}
    _, observations, _ = sense(scene(["304M:316M:500k"], receiver=receiver), policy="sweep", slots=80)
    assert idle_share(observations) > 0.95


@pytest.mark.parametrize("center_mhz", [500, 530, 538])
@pytest.mark.parametrize("snr_db", [1, 6])
def test_a_signal_80_mhz_wide_is_found_by_its_far_edges(center_mhz, snr_db):
    wide = {"center": center_mhz * 1e6, "width": "80M", "snr_db": snr_db}
    usable = {"center": "700.1M", "width": "150k", "snr_db": 12, "burst": "20ms", "duty": 0.2}
    status, observations, _ = sense(scene(["under=500M:500.2M", "usable=700M:700.2M"], wide, usable), duration_s=4)
    assert idle_share(observations, band="under") == 0 and status.advice.best == "usable"


@pytest.mark.parametrize(("dip_db", "length_s"), [(2, 1), (4, 1), (6, 6)])
def test_channels_are_idle_again_at_once_after_a_dip(dip_db, length_s):
    radio = scene(["902M:908M:500k"], receiver={"gain_db": {"jump": {0: 0, 3: -dip_db, 3 + length_s: 0}}})
    _, observations, events = sense(radio, policy="sweep", duration_s=length_s + 6)
    assert idle_share(observations, 3 + length_s) > 0.95
    assert not [event for event in events if event.event == "floor_rise"]


def test_a_dip_during_the_first_pass_spoils_nothing_for_good():
    radio = scene(["400M:480M:1M"], receiver={"gain_db": {"jump": {0: 0, 2: -4, 3: 0}}})
    assert idle_share(sense(radio, policy="sweep", duration_s=30)[1], 23) > 0.95


def test_a_rise_is_a_signal_until_it_has_proved_steady_and_the_same_everywhere():
    def rising(*emitters, **receiver):
        radio = scene(["902M:906M:1M"], *emitters, receiver={"retune": "200ms", **receiver})
        return sense(radio, policy="sweep", duration_s=110)[1:]

    observations, events = rising(gain_db={"jump": {0: 0, 20: 4}})
    assert idle_share(observations, 21, 50) == 0 and idle_share(observations, 90) > 0.95
    assert [event.details["rise_db"] for event in events if event.event == "floor_rise"] == [pytest.approx(4, abs=0.5)]
    observations, _ = rising({"center": "904M", "width": "30M", "snr_db": {"jump": {0: -99, 20: 1.8}}})
    assert idle_share(observations, 21) == 0


@pytest.mark.parametrize("width", ["150k", "180k"])
def test_one_free_channel_among_99_stations_is_idle(width):
    levels_db = np.random.default_rng(1).uniform(8, 22, 100)
    stations = [{"center": 88.1e6 + 200e3 * k, "width": width, "snr_db": levels_db[k]} for k in range(100) if k != 47]
    status, observations, _ = sense(scene(["88M:108M:200k"], *stations, receiver={"noise_lsb": 2}), duration_s=6)
    assert idle_share(observations, band="97.5") > 0.93 and status.advice.best == "97.5"
    assert np.mean([o.verdict == "idle" for o in observations if o.band != "97.5"]) < 0.005


def write_log(path, levels_db, low_hz, step_hz, hops=1):
    """(sweeps, bins) as rtl_power writes them."""
    with path.open("w") as file:
        for sweep, row in enumerate(levels_db):
            for hop, part in enumerate(np.split(row, hops)):
                edges = (low_hz + step_hz * len(part) * k for k in (hop, hop + 1))
                cells = [
                    "2026-03-01",
                    f"10:{sweep // 60:02}:{sweep % 60:02}",
                    *(f"{hz:.0f}" for hz in edges),
                    step_hz,
                    99,
                ]
                print(*cells, *part.round(2), sep=", ", file=file)
    return open_radio(path)


@pytest.mark.parametrize(("snr_db", "least", "most"), [(-99, 0, 0.03), (-7, 0.9, 1), (-3, 1, 1)])
def test_a_radio_a_recording_and_a_log_of_one_scene_are_equally_sensitive(tmp_path, snr_db, least, most):
    def radio():
        return scene([], {"center": "433.2M", "width": "200k", "snr_db": snr_db})

    (source := radio()).start([], 200e3, None)
    (samples := source.read(433e6, 150 * 16384)[0]).tofile(tmp_path / "a_433M_2400k.cu8")
    levels_db = 10 * np.log10(spectrogram(samples.reshape(150, -1), 256).mean(axis=1))
    sources = (
        radio(),
        open_radio(tmp_path / "a_433M_2400k.cu8"),
        write_log(tmp_path / "a.csv", levels_db, 431.8e6, 9375),
    )
    for each in sources:
        _, observations, _ = sense(each, bands=[Band("a", 433.1e6, 433.3e6)], slots=150)
        assert least <= 1 - idle_share(observations) <= most, each


def noisy_db(level_db, sweeps=20, sigma_db=0.15):
    return level_db + np.random.default_rng(1).normal(0, sigma_db, (sweeps, len(level_db)))


def test_a_dead_hop_of_a_log_is_never_best_and_condemns_no_other(tmp_path):
    log = write_log(tmp_path / "a.csv", noisy_db(-30 - 15 * (np.arange(192) // 32 == 3)), 900e6, 62500, hops=6)
    status, observations, _ = sense(log, bands=parse_bands("900M:912M:2M"))
    assert {o.cause for o in observations if o.band == "907"} == {"dead_tuning"}
    assert status.advice.best != "907" and idle_share([o for o in observations if o.band != "907"]) > 0.95


def test_a_log_whose_floor_slopes_by_a_db_a_megahertz_is_busy_only_at_its_station(tmp_path):
    mhz = 88 + np.arange(256) * 0.078125
    level_db = np.interp(mhz, [88, 95, 99, 108], [-25, -21, -23, -32]) + 14 * (np.abs(mhz - 97.3) < 0.1)
    log = write_log(tmp_path / "a.csv", noisy_db(level_db), 88e6, 78125, hops=8)
    status, *_ = sense(log, bands=parse_bands("88M:108M:1M"))
    assert [band.band for band in status.bands if band.occupancy > 0.1] == ["97.5"]


def test_a_station_that_fills_a_log_is_not_free_and_the_answer_says_what_it_cannot_know(tmp_path):
    log = write_log(
        tmp_path / "a.csv", noisy_db(-28 + 2.4 / (1 + np.linspace(-4, 4, 128) ** 2), 30, 0.6), 99.95e6, 781.25
    )
    status, observations, _ = sense(log, bands=[Band("middle", 99.99e6, 100.01e6), Band("side", 99.95e6, 99.96e6)])
    assert idle_share(observations, band="middle") == 0
    assert any("no quiet reference" in line for line in explanation(status))
    assert not sense(scene(["902M:903M"]), slots=3)[0].advice.unreferenced


@pytest.mark.parametrize(
    "store",
    [
        lambda counts: (counts / 2048).astype(np.float32),
        lambda counts: counts.astype(np.int16),
        lambda counts: (counts * 16).astype(np.int16),
        lambda counts: (counts * 4096).astype(np.int32),
    ],
    ids=["floats", "12 bits in 16", "12 bits at the top of 16", "24 bits in 32"],
)
def test_clipping_is_found_whatever_holds_the_samples(store):
    noise = np.random.default_rng(1).normal(0, 1, (3, 8192))
    counts = np.rint(noise * [[0.4], [200], [1000]]).clip(-2048, 2047)
    assert clipped_share(store(counts)) == pytest.approx([0, 0, 0.04], abs=0.01)
    assert not clipped_share(store(counts[:2])).any() and not clipped_share(store(counts[:1])).any()


def test_sdrangels_24_bits_are_full_scale(tmp_path):
    values = np.random.default_rng(1).normal(0, 0.01, 1 << 16)
    levels_db = []
    for name, kind, bits, more in ("a", "<i2", 16, {}), ("b", "<i4", 24, {"sdrangel:rx_bits": 24}):
        (values * 2 ** (bits - 1)).astype(kind).tofile(tmp_path / f"{name}.sigmf-data")
        header = {"core:datatype": f"ci{8 * int(kind[-1])}_le", "core:sample_rate": 1e6, **more}
        (tmp_path / f"{name}.sigmf-meta").write_text(
            json.dumps({"global": header, "captures": [{"core:frequency": 1e8}]})
        )
        with Sensor([open_radio(tmp_path / name)]) as sensor:
            levels_db.append(next(sensor).noise_db)
    assert levels_db[0] == pytest.approx(levels_db[1], abs=0.1)
