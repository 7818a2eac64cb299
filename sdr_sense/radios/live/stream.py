"""A USB stream that runs on through retunes, and the time at which each of its blocks was on the air.

A block can arrive late but never early, so the most punctual of the recent ones ties the count of blocks to the clock:

    origin = min over recent k of (arrival[k] - (k + 1) × block_s)

Samples that USB loses are not counted, which makes dates early until the window has passed. That errs on the safe side.
"""

import math
import threading
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from sdr_sense.errors import RadioError
from sdr_sense.radios.base import system_clock_s
from sdr_sense.radios.live.driver import STALL_S, Overflow

_WINDOW_QUEUES = 4  # a backlog is at most one queue of transfers, so this many hold some that came on time


class Transfer(NamedTuple):
    first_s: float
    values: bytes
    follows: bool  # on from the block before


class UsbStream:
    """Make it just before the device starts. It has `transfers` queued, and `backlog_s` may wait for a slow reader."""

    def __init__(self, block_s: float, transfers: int, backlog_s: float) -> None:
        self._block_s, self._transfers = block_s, transfers
        self._most_blocks = math.ceil(backlog_s / block_s)
        self._blocks: deque[Transfer] = deque()
        self._arrived = threading.Condition()
        self._arrival_s = system_clock_s()
        self._origins = deque([(-1, self._arrival_s)])  # numbers and origins, both rising: a sliding minimum
        self._count = 0
        self._gaps: set[int] = set()  # the blocks before which samples are missing
        self._wanted_s = -math.inf
        self._awaited = 1  # the reader is woken once so many blocks are queued

    def put(self, copy: Callable[[], bytes]) -> None:
        """From the driver's thread. `copy` is called only if the block is wanted."""
        number, now_s = self._count, system_clock_s()
        if now_s - self._arrival_s > (self._transfers + 1) * self._block_s:  # the device had no transfer to fill
            self._gaps.add(number + self._transfers)
        self._count, self._arrival_s = number + 1, now_s
        first_s = self._origin_s(number, now_s) + number * self._block_s
        follows = number not in self._gaps
        self._gaps.discard(number)
        with self._arrived:
            if first_s + self._block_s <= self._wanted_s:
                return
            if len(self._blocks) == self._most_blocks:
                self._blocks.clear()
                follows = False
            self._blocks.append(Transfer(first_s, copy(), follows))
            if len(self._blocks) >= self._awaited:
                self._arrived.notify()

    def _origin_s(self, number: int, arrival_s: float) -> float:
        origin_s = arrival_s - (number + 1) * self._block_s
        while self._origins and self._origins[-1][1] >= origin_s:
            self._origins.pop()
        self._origins.append((number, origin_s))
        if self._origins[0][0] < number - _WINDOW_QUEUES * self._transfers:
            self._origins.popleft()
        return self._origins[0][1]

    def skip_to(self, wanted_s: float) -> float:
        """Drop every block that ended before this time, and return when the next one began."""
        with self._arrived:
            self._wanted_s = wanted_s
            while self._blocks and self._blocks[0].first_s + self._block_s <= wanted_s:
                self._blocks.popleft()
            if not self._arrived.wait_for(lambda: self._blocks, STALL_S + 2 * self._block_s):
                raise RadioError("it stopped sending samples")
            self._blocks[0] = self._blocks[0]._replace(follows=True)
            return self._blocks[0].first_s

    def gather(self, duration_s: float) -> None:
        """As `Driver.gather`."""
        with self._arrived:
            self._awaited = min(int(duration_s / self._block_s), self._most_blocks // 4)
            self._arrived.wait_for(lambda: len(self._blocks) >= self._awaited, self._awaited * self._block_s)
            self._awaited = 1

    def take(self, timeout_s: float) -> Transfer | None:
        with self._arrived:
            return self._blocks.popleft() if self._arrived.wait_for(lambda: self._blocks, timeout_s) else None

    def poll(self, timeout_s: float) -> bytes | None:
        """As `Driver.poll`."""
        block = self.take(timeout_s)
        if block and not block.follows:
            raise Overflow
        return block.values if block else None
