"""A sweep log's bytes as blocks of whole lines: from a file or a pipe, plain or gzipped."""

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Iterator
from contextlib import suppress

from sdr_sense.errors import InputError
from sdr_sense.radios.recordings.stores import HEAD_BYTES, Store
from sdr_sense.radios.recordings.sweeps.forms import Form
from sdr_sense.tables import SEPARATORS
from sdr_sense.units import format_bytes

BLOCK_BYTES = 1 << 20  # small enough to be parsed in the processor's cache
_MOST_LINE_BYTES = 1 << 26
_MOST_CELLS = (1 << 22) + 16  # in a line: the most bins in a sweep, and the cells round them
_GZIP = b"\x1f\x8b"


def inflated(head: bytes) -> bytes:
    """The start of a log's content, given the start of its bytes."""
    if head.startswith(_GZIP):
        with suppress(zlib.error):
            return zlib.decompressobj(wbits=31).decompress(head, HEAD_BYTES)
    return head


def decoder(content: bytes) -> codecs.IncrementalDecoder:
    """For the text that begins so. PowerShell and spreadsheets write UTF-16."""
    return codecs.getincrementaldecoder(json.detect_encoding(content[:4]))("replace")


class _Bytes(io.RawIOBase):
    """A store as the stream that gzip wants. It never waits for more than a pipe has delivered."""

    def __init__(self, store: Store) -> None:
        self._store, self.offset = store, 0

    def read(self, size: int = -1) -> bytes:
        if self._store.size is not None:  # a file that is still being written is read as far as it had got
            size = min(size, self._store.size - self.offset)
        data = self._store.read(self.offset, size, least=1)
        self.offset += len(data)
        self._store.release(self.offset)
        return data


class Text:
    """Reads a log once, from its start."""

    def __init__(self, store: Store, form: Form) -> None:
        self._store, self._form, self._bytes = store, form, _Bytes(store)
        head = store.read(0, HEAD_BYTES, least=4)
        self._packed, self._start = head.startswith(_GZIP), inflated(head)[:4]
        self._read = gzip.open(self._bytes).read1 if self._packed else self._bytes.read  # noqa: SIM115
        self._decoder = decoder(self._start)
        self._rest = b""
        self.length = 0  # of the text given so far, before it was made plain
        self.ended = False
        self.damage = ""  # why a gzip stream ended early, if it did

    @property
    def offset(self) -> int:
        return self._bytes.offset

    def block(self, size: int, wait: bool = True) -> bytes:
        """Whole rows in plain form, from about `size` bytes if they are at hand, and with `wait` at least a line.

        At the end it gives what is left, which may be nothing.
        """
        parts, length, has_line = [self._rest], len(self._rest), False
        while not self.ended and not (has_line and length >= size) and ((wait and not has_line) or self._at_hand()):
            parts.append(self._decoder.decode(self._chunk(BLOCK_BYTES)).encode())
            length += len(parts[-1])
            has_line = has_line or self._form.past_last_row(parts[-2][-32:] + parts[-1]) > 0
            if not has_line and length > _MOST_LINE_BYTES:
                limit = format_bytes(_MOST_LINE_BYTES)
                raise InputError(f"{self._store.name} has a line of over {limit}; is it damaged?")
        text = b"".join(parts)
        end = len(text) if self.ended else self._form.past_last_row(text)
        self._rest = text[end:]
        self.length += end
        return self._plain(text[:end])

    def blocks(self) -> Iterator[bytes]:
        while not self.ended:
            yield self.block(BLOCK_BYTES)

    def _plain(self, text: bytes) -> bytes:
        lines = text.splitlines() if len(text) > _MOST_CELLS + 2 * BLOCK_BYTES else []
        if any(len(line) > _MOST_CELLS < max(map(line.count, SEPARATORS.encode())) for line in lines):
            raise InputError(f"{self._store.name} has a line of over {_MOST_CELLS:,} cells; is it damaged?")
        return self._form.plain(text)

    def _at_hand(self) -> bool:
        return self._store.size is not None or bool(self._store.read(self.offset, 1, least=0))

    def _chunk(self, size: int) -> bytes:
        try:
            data = self._read(size)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            data, self.damage = b"", str(error)
        self.ended = not data
        return data

    def excerpts(self, places: int, size: int) -> Iterator[bytes]:
        """Instead of blocks: `size` bytes of whole lines from each of so many even steps up to a file's end."""
        size -= size % 4  # so that no character of UTF-16 is split
        for place in range(1, places + 1):
            data = self._last_before((self._store.size or 0) * place // places // 4 * 4, size)
            text = decoder(self._start).decode(self._start + data).encode()
            yield self._plain(text[max(text.find(b"\n"), 0) or text.find(b"\r") : self._form.past_last_row(text)])

    def _last_before(self, offset: int, size: int) -> bytes:
        if not self._packed:
            first, self._bytes.offset = max(offset - size, self.offset), offset
            return self._store.read(first, offset - first)
        kept = bytearray()  # gzip cannot seek, so all that lies between is unpacked and dropped
        while (self.offset < offset or offset >= (self._store.size or 0) - 3) and not self.ended:
            kept += self._chunk(BLOCK_BYTES)
            del kept[: max(len(kept) - size, 0) // 4 * 4]
        return bytes(kept)
