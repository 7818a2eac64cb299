"""Scores the detector on the model-labelled boxes of real IQ recordings, for the benchmark and the tests."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

from sdr_sense import Band, Sensor, open_radio

_ANY_CENTER_HZ = 403e6  # for a file that does not say


class Score(NamedTuple):
    file: str
    label: str  # "busy" or "idle"
    box: dict
    share: float  # of the looks that count, those with that verdict
    looks: int


def score_boxes(folder: Path, together: bool = False, dwell_s: float | None = None) -> Iterator[Score]:
    """Run each box as a band, alone or with the file's other boxes. A box in which no look counts is left out."""
    for entry in yaml.safe_load((folder / "MANIFEST.yaml").read_text())["iq"]:
        boxes = [(label, box) for label in ("busy", "idle") for box in entry[label]]
        for group in [boxes] if together else [[box] for box in boxes]:
            yield from score_file(folder / entry["file"], entry, group, dwell_s)


def score_file(path: Path, entry: dict, boxes: list[tuple[str, dict]], dwell_s: float | None) -> Iterator[Score]:
    center_hz = entry["centre_hz"] or _ANY_CENTER_HZ
    bands = [Band(str(k), *(center_hz + hz for hz in box["offset_hz"])) for k, (_, box) in enumerate(boxes)]
    kind = entry["format"].split()[0]
    stated = {"format": kind, "sample_rate_hz": entry["sample_rate_hz"]} if kind.startswith("c") else {}
    with Sensor([open_radio(path, center_hz=center_hz, **stated)], bands, dwell_s=dwell_s) as sensor:
        seen = list(sensor)
    for band, (label, box) in zip(bands, boxes, strict=True):
        first_s, last_s = box["t_s"]
        right = []
        for look in (look for look in seen if look.band == band.name):
            overlap_s = min(look.t_s + look.duration_s, last_s) - max(look.t_s, first_s)
            needed_s = min(look.duration_s, last_s - first_s) / 2 if label == "busy" else look.duration_s
            if overlap_s >= needed_s - 1e-9:
                right.append(look.verdict == label)
        if right:
            yield Score(path.name, label, box, float(np.mean(right)), len(right))


def mean_share(scores: list[Score], label: str) -> float:
    return float(np.mean([score.share for score in scores if score.label == label]))
