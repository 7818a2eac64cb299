"""A gapless stretch of raw IQ samples from one tuning, kept as the blocks in which they arrived.

Sample n was taken at start_s + n / rate_hz. A block has the shape (2 × samples,): I, Q, I, Q... in the radio's format.
"""

from collections import deque
from dataclasses import dataclass, field

import numpy as np

MAX_HELD_BYTES = 128 << 20  # of raw samples; it applies to one clip, to unconfirmed clips, and to unwritten ones


@dataclass
class SampleBuffer:
    center_hz: float
    rate_hz: float
    start_s: float
    blocks: deque[np.ndarray] = field(default_factory=deque)
    samples: int = 0

    @property
    def end_s(self) -> float:
        return self.start_s + self.samples / self.rate_hz

    @property
    def nbytes(self) -> int:
        return 2 * self.samples * self.blocks[0].itemsize if self.blocks else 0

    def append(self, block: np.ndarray) -> None:
        self.blocks.append(block)
        self.samples += len(block) // 2

    def drop_before(self, t_s: float) -> None:
        """Drop the blocks that end by this time."""
        while self.blocks:
            count = len(self.blocks[0]) // 2
            next_start_s = self.start_s + count / self.rate_hz
            if next_start_s > t_s:
                return
            self.blocks.popleft()
            self.start_s = next_start_s
            self.samples -= count

    def between(self, start_s: float, end_s: float) -> "SampleBuffer":
        """The samples that it holds between these times. They are not copied."""
        first, stop = self._index(start_s), self._index(end_s)
        parts: deque[np.ndarray] = deque()
        offset = 0
        for block in self.blocks:
            part = block[max(2 * first - offset, 0) : max(2 * stop - offset, 0)]
            offset += len(block)
            if len(part):
                parts.append(part)
        return SampleBuffer(self.center_hz, self.rate_hz, self.start_s + first / self.rate_hz, parts, stop - first)

    def _index(self, t_s: float) -> int:
        return min(max(round((t_s - self.start_s) * self.rate_hz), 0), self.samples)
