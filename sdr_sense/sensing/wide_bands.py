"""Joins the looks at a wide band's segments into looks at the whole band, for the policy and the outputs.

The worst verdict counts. Powers add, and in an idle band rates add and rewards average. Arrays are (looks, segments)
before and (looks, bands) after, with levels in dBFS.
"""

from typing import Any

import numpy as np

from sdr_sense.sensing.records import BY_LOOK_AND_BAND, IDLE, Looks


def join_segments(parts: Looks, firsts: np.ndarray) -> Looks:
    """From looks by segment to looks by band. `firsts` is the column of each band's first segment."""
    count = len(parts.bands)
    if len(firsts) == count:
        return parts
    # One maximum finds each band's first segment with the worst verdict: key = verdict × count + the reversed index.
    keys = parts.verdict.astype(int) * count + np.arange(count)[::-1]
    worst = count - 1 - np.maximum.reduceat(keys, firsts, axis=1) % count
    whole: dict[str, Any] = {name: np.take_along_axis(getattr(parts, name), worst, axis=1) for name in BY_LOOK_AND_BAND}
    for name in ("power_db", "noise_db"):
        whole[name] = 10 * np.log10(np.add.reduceat(10 ** (getattr(parts, name) / 10), firsts, axis=1))
    idle, sizes = whole["verdict"] == IDLE, np.diff(firsts, append=count)
    whole["rate_bps"] = np.where(idle, np.add.reduceat(parts.rate_bps, firsts, axis=1), whole["rate_bps"])
    mean_reward = np.minimum(np.add.reduceat(parts.reward, firsts, axis=1) / sizes, 1.0)  # rounding may pass 1
    whole["reward"] = np.where(idle, mean_reward, whole["reward"])
    return parts._replace(bands=parts.bands[firsts], **whole)


def join_hops(seen: list[Looks], segments: int) -> Looks:
    """One band's `segments`, seen one tuning after another. Any that were not seen are taken to hold only noise."""
    columns: dict[str, Any] = {
        name: np.concatenate([getattr(looks, name) for looks in seen], axis=-1) for name in ("bands", *BY_LOOK_AND_BAND)
    }
    duration_s = float(seen[-1].t_s[0] - seen[0].t_s[0]) + seen[-1].duration_s
    whole = join_segments(seen[0]._replace(duration_s=duration_s, **columns), np.array([0]))
    power, noise = 10 ** (whole.power_db / 10), 10 ** (whole.noise_db / 10)
    unseen_noise = noise * (segments / len(seen) - 1)
    return whole._replace(power_db=10 * np.log10(power + unseen_noise), noise_db=10 * np.log10(noise + unseen_noise))
