"""The energy detector: from a capture to a verdict, and its cause, for each band."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection import health
from sdr_sense.detection.calibration import Calibration
from sdr_sense.detection.carriers import Carriers
from sdr_sense.detection.chance import from_db, to_db, variance
from sdr_sense.detection.findings import VERDICT_OF, Cause, Findings, Spectrum, Verdict
from sdr_sense.detection.image import FAINTER, without_images
from sdr_sense.detection.passband import Expectation, Passband, mirrored
from sdr_sense.detection.preview import Preview
from sdr_sense.detection.survey import Survey
from sdr_sense.detection.tiles import Pooled, Tiles

if TYPE_CHECKING:
    from sdr_sense.detection.logs import LogDetector

_SURELY_SIGNAL = from_db(1.5)  # a floor this far above its ceiling is busy, and one in between unknown
_MOST_TABLES = 4096
_IDLE = Cause.NOISE_ONLY.value  # numpy compares with a plain integer faster
_BUSY = VERDICT_OF == Verdict.BUSY  # by cause


class Detector:
    """Owns one radio's noise floor. `reach_hz` is where that radio can tune; empty for a recording.

    `floor_db` (dBFS/Hz) or a `calibration` says what the noise is, where the detector would otherwise infer it.
    """

    def __init__(
        self,
        pfa: float = 0.01,
        reach_hz: Sequence[tuple[float, float]] = (),
        floor_db: float | None = None,
        calibration: Calibration | None = None,
    ) -> None:
        self.pfa, self._floor_db = pfa, floor_db
        self._survey = Survey(reach_hz, floor_db, calibration) if reach_hz else None
        self._preview = Preview(floor_db)
        self._tables: dict[tuple[Tuning, Passband, int], tuple[Tiles, float]] = {}
        self._carriers, self._notices = Carriers(), health.Notices()

    @cached_property
    def _logs(self) -> "LogDetector":
        from sdr_sense.detection.logs import LogDetector

        return LogDetector(self.pfa, self._floor_db)

    def prime(self, captures: Iterable[Capture]) -> None:
        """Learn from a recording's preview."""
        captures = iter(captures)
        if first := next(captures, None):
            (self._logs if first.samples is None else self._preview).prime(chain([first], captures))

    def wanted_hz(self, center_hz: float, now_s: float) -> float | None:
        """A tuning that `learn` must see before a look at `center_hz` can be judged, or None."""
        return self._survey.wanted_hz(center_hz, now_s) if self._survey else None

    def learn(self, capture: Capture) -> None:
        if self._survey:
            self._survey.learn(capture)

    def detect(self, capture: Capture, tuning: Tuning) -> Findings:
        if capture.samples is None:
            return self._logs.detect(capture, tuning)
        expected = (self._survey or self._preview).expect(capture)
        tiles, room = self._table(capture, tuning, expected.passband)
        if room > 1:
            expected = expected._replace(ceiling=expected.ceiling * room)
        pooled = tiles.pool(capture.power)
        white = pooled.white
        floor = np.maximum(expected.passband.floor(white, tiles.frames), 1e-30)
        cause, ratio = tiles.test(pooled, floor)

        airtime: np.ndarray | float = 1.0
        level, fired = ratio, np.count_nonzero(cause)  # which is several times as fast as any()
        if fired:
            _dismiss_images(capture, tiles, pooled, floor, cause, ratio)
            self._name_spurs(capture, tiles, white, floor, cause)
            airtime = np.where(cause, tiles.airtime(pooled, floor), 1.0)
            # A signal may lie in the guard bins, which the ratio leaves out.
            above = tiles.span.sums(white / floor[:, None] - expected.passband.expected)
            level = np.where(cause, 1 + np.maximum(above / tiles.width, 0), ratio)
        if self._survey:
            hiding = self._carriers.hidden(capture, tiles, white[-1] / floor[-1] if fired else None)
            if hiding is not None:
                cause[hiding & (cause == _IDLE)] = Cause.CARRIER
        sound = self._judge_floor(capture, tiles, white, floor, expected, cause)
        if np.count_nonzero(tiles.masked):
            cause[tiles.masked & (cause == _IDLE)] = Cause.MASKED.value
        if self._survey and sound:
            self._survey.observe(capture, expected, float(floor[-1]))
        elif not self._survey:
            self._preview.observe(capture, floor)

        return Findings(
            cause,
            to_db(floor[:, None] * tiles.width * level),
            to_db(np.fmin(floor, expected.ceiling)[:, None] * tiles.width),
            np.maximum(ratio - 1, 0),
            _BUSY.take(cause) * airtime,
            to_db(floor / capture.bin_hz),
            Spectrum(capture.t_s, capture.bins_hz, capture.bin_hz, white * expected.passband.shown),
        )

    def _table(self, capture: Capture, tuning: Tuning, passband: Passband) -> tuple[Tiles, float]:
        """The tiles, and the room that a ceiling needs because a short look measures its floor poorly."""
        key = (tuning, passband, capture.power.shape[1])
        if key not in self._tables:
            if len(self._tables) == _MOST_TABLES:
                self._tables.clear()
            sigma_db = 4.34 * np.sqrt(variance(key[2], passband.blocks.size))
            self._tables[key] = Tiles(capture, tuning, passband, self.pfa), from_db(max(4 * sigma_db - 0.7, 0))
        return self._tables[key]

    def _judge_floor(
        self,
        capture: Capture,
        tiles: Tiles,
        white: np.ndarray,
        floor: np.ndarray,
        expected: Expectation,
        cause: np.ndarray,
    ) -> bool:
        """The tiles took each look's floor for noise. Amend `cause` where it is not; say if the last look is sound."""
        lowest = max(expected.dead_below, health.step_level(capture), health.SUSPECT_FLOAT)
        plain = expected.ofdm_above == np.inf and all(lowest < level <= expected.ceiling for level in floor.tolist())
        if plain and not np.count_nonzero(capture.clipped):
            return True
        of_floor = np.zeros(len(floor), np.uint8)
        of_floor[floor > expected.ceiling] = Cause.RAISED_FLOOR
        of_floor[floor > expected.ceiling * _SURELY_SIGNAL] = Cause.WIDE_SIGNAL
        if np.isnan(expected.ceiling):
            of_floor[:] = Cause.NO_FLOOR
        if expected.ofdm_above < np.inf:
            # A live signal that has weakened is audited again, and until then it stands.
            of_floor[(floor > expected.ofdm_above) | bool(self._survey)] = Cause.OFDM
        lifeless, clipped = health.lifeless(capture, floor), capture.clipped > health.MOST_CLIPPED
        dead = lifeless | (floor < expected.dead_below) & ~clipped
        of_floor[dead] = Cause.DEAD_TUNING
        np.copyto(cause, of_floor[:, None], where=(cause == _IDLE) | lifeless[:, None])

        if (clipped := clipped & ~lifeless).any():
            self._notices.overload(capture.center_hz)
            # The more it clips, the nearer the distortion comes to the signal that causes it.
            distortion = white[clipped].max(axis=1) * np.minimum(3 * capture.clipped[clipped], 0.25)
            real = _BUSY[cause[clipped]] & (tiles.span.highest(white[clipped]) > distortion[:, None])
            cause[clipped] = np.where(real, cause[clipped], Cause.CLIPPING)
        if dead.any():
            self._notices.dead(capture.center_hz)
        elif floor.max() < 0.8 * health.step_level(capture):
            self._notices.low_gain(capture.center_hz)
        return not (dead[-1] or clipped[-1])

    def _name_spurs(
        self, capture: Capture, tiles: Tiles, white: np.ndarray, floor: np.ndarray, cause: np.ndarray
    ) -> None:
        """Say so where all that a band holds is one line at a harmonic of the clock."""
        harmonic_hz = round(capture.center_hz / health.CLOCK_HZ) * health.CLOCK_HZ
        line = round((harmonic_hz - capture.bins_hz[0]) / capture.bin_hz)
        if not harmonic_hz or not 4 <= line < white.shape[1] - 4 or white[:, line].max() < 1.5 * floor.min():
            return
        holds = np.flatnonzero((tiles.reach.first <= line) & (line < tiles.reach.stop))
        near = white[:, line - 4 : line + 5] / floor[:, None] - 1
        narrow = near[:, 3:6].max(axis=1) > np.maximum(1, 30 * near[:, [0, 1, 7, 8]].mean(axis=1))
        rest = white.copy()
        rest[:, line - 3 : line + 4] = 0
        alone = tiles.span.highest(rest)[:, holds] < floor[:, None] * tiles.line_limit
        spur = narrow[:, None] & alone & (cause[:, holds] != _IDLE)
        cause[:, holds] = np.where(spur, Cause.PROBABLE_SPUR, cause[:, holds])
        if spur.any():
            self._notices.spur(harmonic_hz)


def _dismiss_images(
    capture: Capture, tiles: Tiles, pooled: Pooled, floor: np.ndarray, cause: np.ndarray, ratio: np.ndarray
) -> None:
    """Test again, with the images taken out, the looks in which a band may have fired on nothing else."""
    images = mirrored(pooled.white) * (3 * FAINTER)
    in_doubt = (cause != _IDLE) & (tiles.span.highest(images) > floor[:, None] / 10)
    if not np.count_nonzero(in_doubt):
        return
    in_doubt &= tiles.span.highest(pooled.white - images) < floor[:, None] * tiles.line_limit
    if len(looks := np.flatnonzero(in_doubt.any(axis=1))):
        assert capture.samples is not None
        suspect = images[looks] > floor[looks, None] / 30
        again = tiles.pool(without_images(capture.samples[looks], capture.power[looks], suspect))
        for result, retested in zip((cause, ratio), tiles.test(again, floor[looks]), strict=True):
            result[looks] = np.where(in_doubt[looks], retested, result[looks])
