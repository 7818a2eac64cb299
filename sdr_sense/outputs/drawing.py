"""What a chart is, and the marks that it is drawn with.

Only the data is drawn here, as SVG paths or a small image. The page adds the axes as text and the style sheet the
colours of lines and bars, so one chart suits any width, in light and dark.
"""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from PIL import Image

from sdr_sense.outputs.ticks import Tick
from sdr_sense.outputs.timeline import run_starts

SIZE = 1000  # of the square in which paths are drawn; the page stretches it
_SHADES = 64
_BLANK, UNKNOWN_SHADE = _SHADES, _SHADES + 1


class Scale(NamedTuple):
    colours: Sequence[str]
    low: str
    high: str


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    x: list[Tick]
    y: list[Tick]
    height_rem: float = 11
    paths: Mapping[str, str] = field(default_factory=dict)  # by style
    image: str = ""  # a data URL
    ground: str = ""  # the style of what shows through its gaps
    scale: Scale | None = None
    legend: Mapping[str, str] = field(default_factory=dict)  # by style


def shades_of(share: np.ndarray) -> np.ndarray:
    """Steps along a colour scale, for shares from 0 to 1. NaN is left blank."""
    return np.nan_to_num(share.clip(0, 1) * (_SHADES - 1) + 0.5, nan=_BLANK).astype(np.uint8)


def png(shades: np.ndarray, colours: Sequence[str]) -> str:
    """A data URL. The colours are #rrggbbaa, evenly spaced along the scale."""
    stops = np.array([list(bytes.fromhex(colour[1:])) for colour in colours])
    ramp = [np.interp(np.linspace(0, len(stops) - 1, _SHADES), range(len(stops)), channel) for channel in stops.T]
    image, file = Image.fromarray(np.ascontiguousarray(shades)), io.BytesIO()
    image.putpalette(np.array(ramp, np.uint8).T.tobytes() + bytes.fromhex("00000000 8d80c4b0"), "RGBA")
    image.save(file, "PNG", compress_level=3)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def line(heights: np.ndarray) -> str:
    """Through equal cells, with heights from 0 to 1. It breaks at NaN."""
    width, pieces = SIZE / len(heights), []
    starts = run_starts(np.isnan(heights)).tolist()
    for first, run in zip(starts, np.split(SIZE * (1 - heights), starts[1:]), strict=True):
        if not math.isnan(run[0]):
            points = " ".join(f"{(cell + 0.5) * width:.1f},{y:.0f}" for cell, y in enumerate(run.tolist(), first))
            pieces.append(f"M{first * width:.1f},{run[0]:.0f} {points}h{width / 2:.1f}")
    return "".join(pieces)


def bars(low: np.ndarray | float, high: np.ndarray, fill: float = 0.76) -> str:
    """In equal cells, from `low` up to `high` on a scale of 0 to 1. NaN has no bar, and zero has a thin one."""
    cell = SIZE / len(high)
    width, bottoms = cell * fill, SIZE * (1 - np.broadcast_to(low, high.shape))
    heights = np.maximum(SIZE * (high - low), 8)
    return "".join(
        f"M{(k + 0.5) * cell - width / 2:.1f},{bottom:.0f}v-{height:.0f}h{width:.1f}v{height:.0f}z"
        for k, (bottom, height) in enumerate(zip(bottoms.tolist(), heights.tolist(), strict=True))
        if not math.isnan(height)
    )
