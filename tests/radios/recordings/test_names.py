from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sdr_sense.radios.recordings.names import read_name

BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    ("name", "sample_type", "center_hz", "rate_hz", "start"),
    [
        ("g002_868M_1000k.cu8", "cu8", 868e6, 1e6, None),
        ("G001_250K_433.92m.CU8", "cu8", 433.92e6, 250e3, None),
        ("door 433,92MHz 2.4Msps.cs8", "cs8", 433.92e6, 2.4e6, None),
        ("x_1.09GHz_2000ksps.cfile", "cf32", 1.09e9, 2e6, None),
        ("gqrx_20250925_144051_114647000_1800000_fc.raw", "cf32", 114647e3, 1.8e6, "2025-09-25T14:40:51Z"),
        ("SDRSharp_20170830_073907Z_145825000Hz_IQ.wav", None, 145825e3, None, "2017-08-30T07:39:07Z"),
        ("baseband_100000000Hz_14-30-05_02-01-2025.wav", None, 100e6, None, "2025-01-02T13:30:05Z"),
        ("HDSDR_20170821_180000Z_7086kHz_RF.wav", None, 7086e3, None, "2017-08-21T18:00:00Z"),
        ("SDRuno_20200908_152020Z_129535kHz.wav", None, 129535e3, None, "2020-09-08T15:20:20Z"),
        ("SDRuno_20200908_152020_129535000HZ.wav", None, 129535e3, None, "2020-09-08T13:20:20Z"),
        ("HackRF-20250131_143005-433_92MHz-2MSps-2MHz.complex16s", "cs8", 433.92e6, 2e6, "2025-01-31T13:30:05Z"),
        ("RTL-SDR-1_09GHz-2_4MSps.complex32s", "cs16", 1.09e9, 2.4e6, None),
        ("2025-01-31_14-30-05_6000000SPS_1701300000Hz.cs16", "cs16", 1701.3e6, 6e6, "2025-01-31T14:30:05Z"),
        ("2025-01-31_14-30-05-123_6000000SPS_137000000Hz.f32", "cf32", 137e6, 6e6, "2025-01-31T14:30:05.123Z"),
        ("20171127T104156Z_77500_XX_iq.wav", None, 77500, None, "2017-11-27T10:41:56Z"),
        ("BBD_0001.C16", "cs16", None, None, None),
        # Home-made names give only what is beyond doubt.
        ("rtlsdr_868.950M_1M6_x.cu8", "cu8", 868.95e6, None, None),
        ("f1815.3_s19.2_bw20_0.08s_hackrf.bin", None, None, None, None),
        ("test_1641427457780.iq", None, None, None, None),
        ("door_433.92M_2.4M.cu8", "cu8", None, None, None),
        ("door_433_92MHz_2_4Msps.cu8", "cu8", None, None, None),
        ("lte_4g_100ms.raw", None, None, None, None),
        ("SDRSharp_20171345_073907Z_145825kHz_IQ.wav", None, 145825e3, None, None),
    ],
)
def test_names(name, sample_type, center_hz, rate_hz, start):
    claim = read_name(name, BERLIN)
    assert (claim.format, claim.center_hz, claim.sample_rate_hz) == (sample_type, center_hz, rate_hz)
    assert claim.start == (start and datetime.fromisoformat(start))


@given(st.integers(1, 999), st.integers(1_000, 6_000_000), st.integers(1, 20_000), st.booleans())
def test_rtl_433_names_round_trip(number, center_khz, rate_khz, swapped):
    parts = [f"{center_khz / 1000}M", f"{rate_khz}k"][:: -1 if swapped else 1]
    claim = read_name(f"g{number:03}_{parts[0]}_{parts[1]}.cu8", None)
    assert (claim.center_hz, claim.sample_rate_hz) == (center_khz * 1000, rate_khz * 1000)


@given(st.text("0123456789_-.,kMGHzsp TZ²٣", max_size=60))
def test_any_name_gives_numbers_or_nothing(name):
    claim = read_name(name, None)
    assert all(value is None or value >= 0 for value in (claim.center_hz, claim.sample_rate_hz))
