"""The HackRF firmware's sweep: its list of ranges, and the cutting of its tagged blocks into passes.

The firmware steps through each range and sends one block from every tuning, at the range's start + k × step + offset.
A block begins with 7F 7F and that frequency less the offset, as a little-endian uint64. Two blocks' time passes before
the next, in which the tuner settles, so no two blocks are contiguous.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sdr_sense.dsp import Framing
from sdr_sense.errors import RadioError
from sdr_sense.radios.base import CaptureFailed, Raster
from sdr_sense.radios.live.driver import STALL_S
from sdr_sense.radios.live.stream import UsbStream

RATE_HZ = 20e6
BLOCK_BYTES, _HEADER_BYTES = 16384, 10
_MARK = 0x7F
_BLOCK_S = 3 * BLOCK_BYTES / 2 / RATE_HZ
TRANSFER_S = 16 * _BLOCK_S
BACKLOG_S = 6.0  # enough for the pass in which every tuning's floor is first fitted
# Inside the 15 MHz filter with room for both offsets, and a prime, so that it keeps in step with no channel raster.
STEP_HZ = 13_000_000
_OFFSETS_HZ = (6_100_000, 6_900_000)
_MOST_RANGES = 10
_MOST_BROKEN = 3  # passes in a row
_BAND_BINS = 8
_FFT_SIZES = (256, 512, 1024)  # a longer transform would leave a block too few frames

RASTER = Raster(STEP_HZ, _OFFSETS_HZ, _BLOCK_S, _BAND_BINS * RATE_HZ / _FFT_SIZES[-1], _MOST_RANGES)


class Swept(NamedTuple):
    values: np.ndarray  # (tunings, passes, values)
    t_s: np.ndarray  # (tunings, passes)


def framing_for(narrowest_hz: float) -> Framing:
    """A look is as much of one block as makes whole frames."""
    fft_size = next((size for size in _FFT_SIZES if size * narrowest_hz >= _BAND_BINS * RATE_HZ), _FFT_SIZES[-1])
    samples = (BLOCK_BYTES - _HEADER_BYTES) // 2
    return Framing(samples - samples % (fft_size // 2), fft_size)


def longest_pass_s(centers_hz: Sequence[int]) -> float:
    """With the tries that broken passes may cost."""
    return (_MOST_BROKEN + 1) * _BLOCK_S * sum(map(len, RASTER.runs(np.array(centers_hz) // STEP_HZ)))


def ranges_of(centers_hz: Sequence[int]) -> tuple[list[tuple[int, int]], int]:
    """The list in whole MHz that visits these rising tunings, and its offset."""
    runs = RASTER.runs(np.array(centers_hz) // STEP_HZ)
    step_mhz = STEP_HZ // 1_000_000
    return [(run.start * step_mhz, run.stop * step_mhz) for run in runs], centers_hz[0] % STEP_HZ


class Passes:
    """One running sweep. Passes follow on from each other, and none holds a block from before `from_s`."""

    def __init__(self, stream: UsbStream, centers_hz: tuple[int, ...], from_s: float) -> None:
        self.centers_hz, self._stream, self._from_s = centers_hz, stream, from_s
        cells = np.array(centers_hz) // STEP_HZ
        visited = np.concatenate([np.array(run) for run in RASTER.runs(cells)])
        self._tags_hz = (visited * STEP_HZ).tolist()
        self._wanted = np.searchsorted(visited, cells).tolist()  # the others lie in gaps that the list bridges
        self._blocks: list[tuple[int, float, np.ndarray]] = []  # the rest of a transfer, last first: tag, time, bytes
        self._latest_s = -np.inf

    def take(self, passes: int, look_samples: int) -> Swept:
        """Of each block its end, which is furthest from the retune."""
        values = np.empty((len(self._wanted), passes, 2 * look_samples), np.int8)
        t_s = np.empty(values.shape[:2])
        for number in range(passes):
            blocks = self._whole_pass()
            for tuning, place in enumerate(self._wanted):
                t_s[tuning, number], block = blocks[place]
                values[tuning, number] = block[-2 * look_samples :]
        return Swept(values, t_s)

    def _whole_pass(self) -> list[tuple[float, np.ndarray]]:
        """A block that is unmarked or out of turn spoils its pass."""
        blocks: list[tuple[float, np.ndarray]] = []
        for _ in range((_MOST_BROKEN + 1) * len(self._tags_hz) + round(2 * TRANSFER_S / _BLOCK_S)):
            tag_hz, t_s, block = self._next_block()
            if tag_hz != self._tags_hz[len(blocks)]:
                blocks = []
            if tag_hz == self._tags_hz[len(blocks)]:
                blocks.append((t_s, block))
            if len(blocks) == len(self._tags_hz):
                return blocks
        raise CaptureFailed("blocks of its sweep were dropped")

    def _next_block(self) -> tuple[int, float, np.ndarray]:
        while not self._blocks:
            transfer = self._stream.take(STALL_S)
            if transfer is None:
                raise RadioError("it stopped sending samples")
            for number in range(len(transfer.values) // BLOCK_BYTES):
                block = np.frombuffer(transfer.values, np.int8, BLOCK_BYTES, number * BLOCK_BYTES)
                header = block[:_HEADER_BYTES].tobytes()
                tag_hz = int.from_bytes(header[2:], "little") if header[0] == header[1] == _MARK else -1
                # A HackRF Pro is quicker than its blocks are dated, so each is at least kept after the last.
                self._latest_s = max(transfer.first_s + number * _BLOCK_S, self._latest_s + _BLOCK_S / 3)
                if self._latest_s >= self._from_s:
                    self._blocks.append((tag_hz, self._latest_s, block))
            self._blocks.reverse()
        return self._blocks.pop()
