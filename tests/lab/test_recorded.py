import numpy as np

from sdr_sense import Band, Sensor, open_radio
from sdr_sense.detection import Verdict
from sdr_sense.lab import compare
from sdr_sense.lab.recorded import record


def test_a_sweep_log_of_several_hops_gives_one_slot_a_sweep(tmp_path):
    rng, lines = np.random.default_rng(1), []
    for sweep in range(40):
        for low_mhz in (100, 102):
            levels_db = rng.normal(-40, 0.1, 20)
            levels_db[2:5] += 20 * (low_mhz == 102 and sweep % 2)
            head = f"2024-01-01, 12:00:{sweep:02}, {low_mhz}000000, {low_mhz + 2}000000, 100000, 1000, "
            lines.append(head + ", ".join(f"{level:.2f}" for level in levels_db))
    (tmp_path / "log.csv").write_text("\n".join(lines) + "\n")
    bands = [Band("quiet", 100.2e6, 100.6e6), Band("half", 102.2e6, 102.6e6)]
    with Sensor([open_radio(tmp_path / "log.csv")], bands, policy="sweep", policy_only=True) as sensor:
        world = record(sensor)
    assert (world.verdict == Verdict.BUSY).tolist() == [[False, bool(sweep % 2)] for sweep in range(40)]
    (sweep,) = compare([world], ["sweep"])
    assert sweep.score.busy_share == 0.5
    assert [result.score.busy_share for result in world.hindsight()] == [0, 0]
