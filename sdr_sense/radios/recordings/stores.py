"""Bytes by offset, from a file or a pipe alike, so that each format is written once for both."""

import lzma
import os
import select
import time
import zlib
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from tarfile import TarError
from typing import IO
from zipfile import BadZipFile

from sdr_sense.errors import InputError

HEAD_BYTES = 1 << 16
UNPACKING_ERRORS = (OSError, EOFError, TarError, BadZipFile, lzma.LZMAError, zlib.error)
_PIPE_BYTES = 1 << 20
_PATIENCE_S = 1.5  # for more of a pipe, when less would do


class Store(ABC):
    name: str
    path: Path | None = None  # None unless the offsets are those of a file on disk
    size: int | None = None  # None for a pipe

    @abstractmethod
    def read(self, offset: int, most: int, least: int | None = None) -> bytes:
        """`most` bytes, or fewer at the end. A pipe returns what it has at hand, once that is `least`."""

    def gather(self, size: int) -> int:
        """How many of the first `size` bytes can be read ahead, without a long wait."""
        return min(size, self.size or 0)

    def release(self, offset: int) -> None:  # noqa: B027
        """Nothing before `offset` will be read again."""

    @abstractmethod
    def close(self) -> None: ...


class File(Store):
    def __init__(self, stream: IO[bytes], name: str, size: int, path: Path | None = None) -> None:
        self.stream, self.name, self.size, self.path = stream, name, size, path

    @classmethod
    def open(cls, path: Path) -> "File":
        return cls(path.open("rb"), path.name, path.stat().st_size, path)

    def read(self, offset: int, most: int, least: int | None = None) -> bytes:
        try:
            self.stream.seek(min(offset, self.size or 0))
            return self.stream.read(most)
        except UNPACKING_ERRORS as error:
            raise InputError(f"{self.name} is damaged or unreadable ({error}); copy or download it again") from None

    def close(self) -> None:
        self.stream.close()


class _Holding(Store):
    """Holds what it has read until that is released."""

    def __init__(self, name: str) -> None:
        self.name, self._held, self._start = name, bytearray(), 0

    def release(self, offset: int) -> None:
        count = min(max(offset - self._start, 0), len(self._held))
        del self._held[:count]
        self._start += count

    def _slice(self, offset: int, most: int) -> bytes:
        return bytes(memoryview(self._held)[offset - self._start :][:most])


class Member(_Holding):
    """A file in an archive. If that is compressed, any step back would unpack it again from its start."""

    def __init__(self, stream: IO[bytes], size: int, archive: Store) -> None:
        super().__init__(archive.name)
        self._file, self.size, self._archive = File(stream, archive.name, size), size, archive

    def read(self, offset: int, most: int, least: int | None = None) -> bytes:
        if not 0 <= offset - self._start <= len(self._held):
            self._held, self._start = bytearray(), offset
        end = self._start + len(self._held)
        if offset + most > end:
            self._held += self._file.read(end, offset + most - end)
        return self._slice(offset, most)

    def close(self) -> None:
        self._file.close()
        self._archive.close()


class Pipe(_Holding):
    def __init__(self, stream: IO[bytes], name: str) -> None:
        super().__init__(name)
        self._stream, self._ended = stream, False
        # Where the system allows it, a wider pipe makes for larger batches, and spares the sender a stall.
        with suppress(ImportError, OSError):
            from fcntl import F_SETPIPE_SZ, fcntl

            fcntl(stream, F_SETPIPE_SZ, _PIPE_BYTES)

    def read(self, offset: int, most: int, least: int | None = None) -> bytes:
        first = offset - self._start
        while len(self._held) < first + (most if least is None else least) and not self._ended:
            self._receive()
        return self._slice(offset, most)

    def gather(self, size: int) -> int:
        until_s = time.monotonic() + _PATIENCE_S
        while len(self._held) < size and not self._ended and self._ready(until_s - time.monotonic()):
            self._receive()
        return min(size, len(self._held))

    def close(self) -> None:
        self._stream.close()

    def _ready(self, wait_s: float) -> bool:
        # Windows cannot wait on a pipe with a time limit.
        return os.name == "nt" or bool(select.select([self._stream], [], [], max(wait_s, 0.0))[0])

    def _receive(self) -> None:
        block = os.read(self._stream.fileno(), _PIPE_BYTES)
        self._held += block
        self._ended = not block


class Joined(Store):
    """Scattered pieces of another store, each an offset and a size, read as one."""

    def __init__(self, whole: Store, pieces: Sequence[tuple[int, int]]) -> None:
        self._whole, self._pieces, self.name = whole, pieces, whole.name
        self._starts = [0, *accumulate(size for _, size in pieces)]
        self.size = self._starts[-1]

    def read(self, offset: int, most: int, least: int | None = None) -> bytes:
        blocks, end = [], offset + most
        for number in range(bisect_right(self._starts, offset) - 1, len(self._pieces)):
            start, (place, size) = self._starts[number], self._pieces[number]
            if start >= end:
                break
            skip = max(offset - start, 0)
            blocks.append(self._whole.read(place + skip, min(size, end - start) - skip))
        return b"".join(blocks)

    def close(self) -> None:
        self._whole.close()
