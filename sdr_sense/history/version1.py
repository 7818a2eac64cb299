"""Histories of format version 1. Their rows stay as they were written, and are converted as they are read."""

from typing import Any

import numpy as np

from sdr_sense.sensing.totals import ratio

_BLOCK_S = 8.0  # the length of block under which the burstiness that version 1 measured is filed


def upgrade_description(described: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had one column for each band, whatever the radios, and did not mark the simulator."""
    radio = " + ".join(described["radios"])
    columns = [[radio, number, band["low_hz"], band["high_hz"]] for number, band in enumerate(described["bands"])]
    simulated = any("receiver" in settings for settings in described["radios"].values())
    return described | {"columns": columns, "simulated": simulated}


def upgrade_sums(sums: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Today's fields, from those of version 1. Any others are returned as they are."""
    if "grain_s2" not in sums:
        return sums
    known_s, known_samples = sums["known_s"], sums["timed_looks"]
    unknown_samples = sums["unknown_s"] * ratio(known_samples, known_s, 1.0)

    # It kept the scatter of one-second blocks and of their steps. Those give the mean's variance, as for an AR(1).
    share = ratio(sums["block_wwx"], sums["block_ww"], 0.0)
    scatter = np.maximum(sums["block_wwxx"] - share**2 * sums["block_ww"], 0)
    correlation = (1 - ratio(sums["block_wwdd"], 2 * scatter, 1.0)).clip(0, 0.999)
    variance = ratio(scatter * (1 + correlation) / (1 - correlation), known_s**2, 0.0)
    pairs = known_s / _BLOCK_S
    return sums | {
        "samples": known_samples + unknown_samples,
        "busy_samples": sums["timed_busy"],
        "unknown_samples": unknown_samples,
        "weight_s2": sums["grain_s2"],
        "level_looks": sums["looks"] - sums["unknown_looks"],
        f"pairs_{_BLOCK_S:g}s": pairs,
        f"scatter_{_BLOCK_S:g}s": variance * pairs * known_samples,
        f"weight_{_BLOCK_S:g}s": known_samples,
    }
