from sdr_sense import scan


def test_a_scan_on_a_dongle_lists_its_carriers_and_clips_each_once(standin, plugged, tmp_path):
    standin.transmit({433.5e6: 0, 436.2e6: 0})
    radio = plugged("rtlsdr", gain=20)
    signals = scan([radio], "433M:437M", duration_s=1.5, clips=tmp_path / "clips", clip_length_s=0.1)
    assert [round(signal.center_hz / 1e3) for signal in signals] == [433_500, 436_200]
    assert len(list((tmp_path / "clips").glob("*.sigmf-meta"))) == 2
