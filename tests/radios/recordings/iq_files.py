"""Recordings made for the tests, and ways to read them back."""

import json
import struct

import numpy as np

from sdr_sense import open_radio

RATE_HZ, CENTER_HZ = 250_000, 433_920_000
NAME = "g001_433.92M_250k"
LOOK = 1024  # samples, at this rate
BUSY, QUIET = (CENTER_HZ + 30e3, CENTER_HZ + 50e3), (CENTER_HZ - 60e3, CENTER_HZ - 40e3)


def scene(samples=20 * LOOK, on=slice(None), seed=1):
    """Noise, and a tone in the middle of BUSY during `on`; full scale is 1."""
    iq = np.random.default_rng(seed).normal(0, 0.03, (samples, 2)) @ [1, 1j]
    iq[on] += 0.1 * np.exp(2j * np.pi * 40e3 / RATE_HZ * np.arange(samples))[on]
    return iq


def encode(iq, sample_type):
    values = np.column_stack([iq.real, iq.imag]).ravel()
    order, kind, bits = ">" if sample_type.endswith("_be") else "<", sample_type[1], int(sample_type[2:4])
    if kind == "f":
        return values.astype(f"{order}f{bits // 8}").tobytes()
    half = 2 ** (bits - 1)
    counts = np.floor(values * half) if kind == "u" else np.rint(values * half)
    counts = counts.clip(-half, half - 1) + half * (kind == "u")
    if bits == 24:
        return counts.astype("<i4").view("u1").reshape(-1, 4)[:, :3].tobytes()
    return counts.astype(f"{order}{'u' if kind == 'u' else 'i'}{bits // 8}").tobytes()


def chunk(tag, body, size=None):
    return tag + struct.pack("<I", len(body) if size is None else size) + body + b"\0" * (len(body) % 2)


def fmt(bits=16, tag=1, channels=2, rate=RATE_HZ, extra=b""):
    align = channels * bits // 8
    return chunk(b"fmt ", struct.pack("<HHIIHH", tag, channels, rate, rate * align, align, bits) + extra)


def wav(*chunks, magic=b"RIFF"):
    return chunk(magic, b"WAVE" + b"".join(chunks))


def meta(captures=({"sample_start": 0, "frequency": CENTER_HZ},), **overall):
    def core(fields):
        return {f"core:{key}": value for key, value in fields.items() if value is not None}

    overall = {"datatype": "ci16_le", "sample_rate": RATE_HZ, "version": "1.2.0"} | overall
    return json.dumps({"global": core(overall), "captures": [core(c) for c in captures], "annotations": []})


def put(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def captures(radio, most_looks=7):
    """Everything that is left of a recording."""
    found = []
    radio.start([], 20e3, None)
    while True:
        try:
            found.append(radio.capture(0.0, most_looks))
        except EOFError:
            return found


def replay(path, **options):
    with open_radio(path, **options) as radio:
        return captures(radio)


def sample_bytes(found):
    return b"".join(capture.samples.tobytes() for capture in found)


def peak_hz(found):
    return found[0].bins_hz[found[0].power.mean(axis=(0, 1)).argmax()]
