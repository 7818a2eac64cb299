"""Knowing a recording again, so that a second replay is not counted on top of the first."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sdr_sense.errors import InputError
from sdr_sense.history.series import Series, edges
from sdr_sense.sensing import Sensor

_BLOCKS, _BLOCK_BYTES = 32, 8192


def recording_file(sensor: Sensor) -> Path | None:
    """The file that holds the samples, if the source is one."""
    radio = sensor.radios[0]
    if radio.live or radio.tunable:
        return None
    return next((path for path in radio.files[:1] if path.is_file()), None)


def _digest(path: Path, size: int) -> str:
    """Of blocks spread over the first `size` bytes: quick for gigabytes, and the same once a log has grown."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for offset in range(0, size, max(size // _BLOCKS, _BLOCK_BYTES)):
            file.seek(offset)
            digest.update(file.read(min(_BLOCK_BYTES, size - offset)))
    return digest.hexdigest()


def identify(path: Path) -> dict[str, Any]:
    size = path.stat().st_size
    return {"size": size, "digest": _digest(path, size)}


def earlier_replay(path: Path, sensor: Sensor, stored: Mapping[int, Series]) -> int | None:
    """The series that already holds this recording. Refuses a replay that could only be counted twice."""
    ours = edges(sensor.bands)
    for number, series in stored.items():
        theirs, known = edges(series.bands), series.recording
        if not known or set(ours).isdisjoint(theirs) or _digest(path, known["size"]) != known["digest"]:
            continue
        if theirs != ours or sensor.epoch_s not in (None, known["epoch_s"]):
            raise InputError(
                f"the history already holds {path}, with other {'bands' if theirs != ours else 'times'}, and would "
                "count it twice; replay it as before, or into another history"
            )
        return number
    return None
