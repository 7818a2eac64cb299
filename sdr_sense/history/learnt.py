"""Saves and restores what a sensor has learnt besides its totals: the policy's state, and the alarms' baselines."""

from sdr_sense.history.series import edges
from sdr_sense.history.writer import Learnt, Writer
from sdr_sense.sensing import Sensor

_BASELINE_KEY = "usual of radio "  # followed by the radio's number; this name is stored in the file


def _reward_scale(sensor: Sensor) -> str:
    """A policy recognises its own state, but cannot tell whether the rewards in it meant the same."""
    return f"{sensor.goal} {sensor.settings['link_snr_db']}"


def learnt_by(sensor: Sensor) -> Learnt:
    policy_state = sensor.policy.state() if hasattr(sensor.policy, "state") else {}
    baselines = {f"{_BASELINE_KEY}{radio}": cusums.state() for radio, cusums in enumerate(sensor.alarms.cusums)}
    return Learnt(_reward_scale(sensor), {**policy_state, **baselines})


def restore_learnt(sensor: Sensor, writer: Writer) -> None:
    """The policy's state comes from the latest series with the same bands and rewards."""
    for number, stored in writer.series.items():
        if edges(stored.bands) != edges(sensor.bands):
            continue
        rewards, arrays = writer.learnt(number)
        if rewards == _reward_scale(sensor) and hasattr(sensor.policy, "restore"):
            sensor.policy.restore({name: array for name, array in arrays.items() if not name.startswith(_BASELINE_KEY)})
            break
    # Levels differ with the gain, so the baselines come only from this very series.
    _, arrays = writer.learnt(writer.number)
    for radio, cusums in enumerate(sensor.alarms.cusums):
        cusums.restore(arrays.get(f"{_BASELINE_KEY}{radio}"))
