"""A receiver's own floor and spurs, measured with no antenna and kept for later runs.

Each radio, gain and sample rate has one JSON file. The floor, in dBFS/Hz, is interpolated between the measured tunings.
A spur is a frequency and a power in dBFS, which is spread over the bins as a Hann window would spread it.
"""

import hashlib
import json
import logging
import os
import re
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from sdr_sense.detection.statistics import from_db
from sdr_sense.errors import InputError

log = logging.getLogger(__name__)

_VERSION = 1
_COVERS_HZ = 20e6  # from the nearest measured tuning
_NO_EFFECT = {"ppm", "driver", "route"}  # settings that leave the floor as it is

Settings = Mapping[str, str | float]


class Calibration:
    def __init__(self, floors: np.ndarray, spurs: np.ndarray) -> None:
        self.floors = floors  # (tunings, 2): Hz, rising, and dBFS/Hz
        self.spurs = spurs  # (spurs, 2): Hz and dBFS

    def covers(self, center_hz: float) -> bool:
        return bool(np.abs(self._centers_hz - center_hz).min() <= _COVERS_HZ)

    def floor_at(self, center_hz: float) -> float:
        """In dBFS/Hz."""
        return float(np.interp(center_hz, self._centers_hz, self.floors[:, 1]))

    @cached_property
    def _centers_hz(self) -> np.ndarray:
        return self.floors[:, 0].copy()

    def spur_power(self, bins_hz: np.ndarray) -> np.ndarray:
        """The linear power that the spurs add to each bin."""
        power, bin_hz = np.zeros(len(bins_hz)), bins_hz[1] - bins_hz[0]
        for spur_hz, level_db in self.spurs[(self.spurs[:, 0] > bins_hz[0]) & (self.spurs[:, 0] < bins_hz[-1])]:
            # Hann's main lobe, a little widened, then its falling side lobes.
            bins_away = np.maximum(np.abs(bins_hz - spur_hz) / bin_hz - 0.7, 1)
            power += from_db(level_db) * np.minimum(1, 1 / bins_away**8 + 0.1 / bins_away**6)
        return power

    def save(self, radio_name: str, settings: Settings) -> Path:
        path = calibration_path(radio_name, settings)
        content = {"version": _VERSION, "radio": radio_name, "settings": dict(settings)}
        content |= {"floors": self.floors.round(2).tolist(), "spurs": self.spurs.round(2).tolist()}
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}.part")
        draft.write_text(json.dumps(content) + "\n", encoding="utf-8")
        draft.replace(path)
        return path

    @classmethod
    def find(cls, radio_name: str, settings: Settings) -> Self | None:
        """The one stored for this radio, gain and sample rate."""
        path = calibration_path(radio_name, settings)
        if not path.exists():
            return None
        try:
            content = json.loads(path.read_text(encoding="utf-8-sig"))
            if content["version"] != _VERSION:
                raise InputError(f"its version is {content['version']}, not {_VERSION}")
            floors, spurs = (np.array(content[key], float).reshape(-1, 2) for key in ("floors", "spurs"))
            if not len(floors) or not all(np.all(np.abs(pairs) < (1e12, 300)) for pairs in (floors, spurs)):
                raise InputError("it holds no sensible levels")
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            problem = error if isinstance(error, InputError) else "it is damaged"
            advice = "delete it, or run `sdr-sense calibrate` again"
            raise InputError(f"cannot use the calibration {path}: {problem}; {advice}") from None
        log.info("Using the calibration of %s in %s.", radio_name, path)
        return cls(floors[floors[:, 0].argsort()], spurs)


def calibration_path(radio_name: str, settings: Settings) -> Path:
    relevant = sorted(
        (key, value if isinstance(value, str) else float(value))
        for key, value in settings.items()
        if key not in _NO_EFFECT
    )
    digest = hashlib.sha256(json.dumps([radio_name, relevant]).encode()).hexdigest()[:12]
    home = os.environ.get("XDG_DATA_HOME") or os.path.expanduser("~/.local/share")  # noqa: PTH111
    return Path(home, "sdr-sense", f"calibration-{re.sub(r'[^A-Za-z0-9]+', '-', radio_name)[:60]}-{digest}.json")
