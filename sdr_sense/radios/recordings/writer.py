"""Writes a SigMF pair that is valid at every moment, so that even a killed recorder leaves a usable one."""

import math
import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sdr_sense.files import naming, whole_file
from sdr_sense.radios.recordings.facts import FORMATS
from sdr_sense.radios.recordings.sigmf_meta import ENDING, capture_fields, global_fields, list_item, open_ended


class SigmfWriter(ExitStack):
    """The files are created with the first samples. A gap or a retune starts a new capture segment.

    An older recording of the same name gives way only once this one has ended well.
    """

    def __init__(
        self, meta_path: Path, data_path: Path, sample_rate_hz: float, epoch_s: float | None, fields: dict[str, Any]
    ) -> None:
        """`epoch_s` is the Unix time at which the radio's clock read 0, and `fields` are added to the global ones."""
        super().__init__()
        self.meta_path, self.data_path = meta_path, data_path
        self._rate_hz, self._epoch_s, self._fields = sample_rate_hz, epoch_s, fields
        self.samples = self.gaps = 0
        self._center_hz = self._next_s = math.nan

    def write(self, values: np.ndarray, center_hz: float, t_s: float) -> None:
        """Add interleaved I and Q, whose first sample was taken at `t_s`."""
        with naming(self.meta_path):
            if not self.samples:
                self._create(values.dtype)
            if center_hz != self._center_hz or abs(t_s - self._next_s) > 0.5 / self._rate_hz:
                self.gaps += center_hz == self._center_hz
                self._begin_segment(center_hz, t_s)
        with naming(self.data_path):
            self._data.write(np.ascontiguousarray(values).data)
            self._data.flush()
        self.samples += len(values) // 2
        self._center_hz, self._next_s = center_hz, t_s + len(values) // 2 / self._rate_hz

    def _create(self, dtype: np.dtype) -> None:
        sample_type = next(name for name, code in FORMATS.items() if np.dtype(code) == dtype)
        replaces = self.meta_path.exists() or self.data_path.exists()
        opening = whole_file if replaces else partial(Path.open, mode="wb")
        self._meta = self.enter_context(opening(self.meta_path))
        self._data = self.enter_context(opening(self.data_path))
        overall = global_fields(sample_type, self._rate_hz) | self._fields
        self._meta.write(open_ended({"global": overall, "annotations": []}, "captures"))

    def _begin_segment(self, center_hz: float, t_s: float) -> None:
        fields = capture_fields(self.samples, center_hz, None if self._epoch_s is None else self._epoch_s + t_s)
        if self.samples:
            self._meta.seek(-len(ENDING), os.SEEK_END)
        self._meta.write(list_item(fields, first=not self.samples) + ENDING)
        self._meta.flush()
