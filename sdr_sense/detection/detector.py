"""The energy detector: from a capture, through its noise and its hits, to a verdict and its cause for each band."""

from dataclasses import dataclass, replace

import numpy as np

from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection import faults
from sdr_sense.detection.bands import BandTests, Energies
from sdr_sense.detection.boxes import NO_BOX, Boxes, BoxFinder, verdicts, with_looks
from sdr_sense.detection.findings import VERDICT_OF, Cause, Findings, Spectrum, Verdict
from sdr_sense.detection.floor import Floor
from sdr_sense.detection.hits import Hits, detect, lines
from sdr_sense.detection.image import without_images
from sdr_sense.detection.model import Noise, NoiseModel
from sdr_sense.detection.shape import mirrored
from sdr_sense.detection.statistics import from_db, to_db
from sdr_sense.detection.tolerances import TOLERANCES
from sdr_sense.errors import InputError

_MOST_TABLES, _MOST_FINDERS = 4096, 256
_MOST_MISSING = 0.1  # of an idle band's bins
_LINE_BINS = 4  # on each side of a carrier's peak; a wider signal shows beside the spike that hides it
_BOX_PFA_SHARE = 0.01  # of --pfa: a false box costs a scan far more than a false verdict costs a band
_UNKNOWN_RISE = 3.0  # stands in for the level of a signal that is the floor itself: an SNR of 3 dB
_IMAGE_SHARE = 3 * from_db(-TOLERANCES.image_db)  # with room for chance
_FAINTEST_IMAGE = 0.5  # over the noise, that could make a box
_NO_VIEW = (Cause.DEAD_TUNING, Cause.NO_FLOOR)
_IDLE = Cause.NOISE_ONLY.value  # numpy compares with a plain integer faster
_BUSY = VERDICT_OF == Verdict.BUSY  # by cause

Finding = tuple[np.ndarray, int]  # where a cause applies, as anything that spreads to (looks, bands); and that cause


@dataclass(frozen=True)
class DetectorOptions:
    pfa: float = 0.01
    floor_db: float | None = None  # the noise in dBFS/Hz, where the user knows it
    squelch_db: float | None = None  # a signal less than this far above the noise does not count

    def __post_init__(self) -> None:
        if not 1e-9 <= self.pfa <= 0.5:
            raise InputError(f"the false-alarm rate (--pfa) must be between 1e-9 and 0.5, not {self.pfa}")
        if self.floor_db is not None and not -300 <= self.floor_db <= 200:
            raise InputError(f"the noise floor (--floor) must be between -300 and 200 dB, not {self.floor_db:g}")
        if self.squelch_db is not None and not -30 <= self.squelch_db <= 150:
            raise InputError(f"the squelch (--squelch) must be between -30 and 150 dB, not {self.squelch_db:g}")


class Detector:
    """Judges one radio's captures against its noise model."""

    def __init__(self, noise: NoiseModel, options: DetectorOptions, remedies: faults.Remedies | None = None) -> None:
        self.noise, self._options = noise, options
        self._tables: dict[tuple[Tuning, int], BandTests] = {}
        self._notices = faults.Notices(remedies or faults.Remedies())
        self._lines_hz = np.empty(0)  # carriers, each kept until a tuning with a clear view of it finds it gone
        self._latest: Hits | None = None
        self._finders: dict[tuple[Tuning, float, int], BoxFinder] = {}

    def judge(self, capture: Capture, tuning: Tuning) -> Findings:
        self.noise.update(capture)
        noise = self.noise.expect(capture)
        tests = self._table(capture, tuning, noise.floor)
        hits = detect(capture, noise, tests.used)
        cause, ratio, strong = found = tests.test(hits)
        fired = np.count_nonzero(cause)  # which is several times as fast as any()
        if fired and capture.samples is not None:
            _dismiss_images(hits, tests, found)
        airtime = tests.airtime(hits) if fired else 1.0

        # Where a look's floor stands too high to be noise, levels are measured against the usual one.
        rise = noise.gain / noise.usual_gain
        ceiling = _highest_rise(noise.floor)
        raised = np.where(rise > ceiling, rise, 1.0).astype(np.float32)[:, None]
        level, snr = ratio * raised, np.zeros_like(ratio)
        if fired or raised.max() > 1:
            # A signal may lie in the guard bins. Its density is the mean of the excess, weighted by itself.
            excess = hits.ratio * raised - noise.floor.expected
            above = np.maximum(excess, 0)
            level = np.where(cause, 1 + np.maximum(tests.span.sums(excess) / tests.span.count, 0), level)
            snr = tests.reach.sums(above * above) / np.maximum(tests.reach.sums(above), 1e-9) / airtime

        doubts = self._doubts(hits, tests, ratio * rise[:, None] / ceiling, rise / ceiling)
        if self._options.squelch_db is not None:
            counts = snr >= from_db(self._options.squelch_db)
            cause *= counts
            weak = (Cause.RAISED_FLOOR, Cause.WIDE_SIGNAL) if not noise.floor_cause else ()
            doubts = [(where & counts if doubt in weak else where, doubt) for where, doubt in doubts]
        for where, doubt in doubts:
            np.copyto(cause, doubt, where=where & (cause == _IDLE), casting="unsafe")
        for where, fault in self._faults(hits, tests, cause):
            np.copyto(cause, fault, where=where, casting="unsafe")

        busy = _BUSY.take(cause)
        noise_power = hits.gain / raised * (tests.level * tests.width)
        power_db = to_db(noise_power * level)
        if hits.missing is not None:
            power_db[tests.span.means(hits.missing) == 1] = np.nan
        return Findings(
            cause=cause,
            power_db=power_db,
            noise_db=to_db(noise_power),
            snr_db=to_db(np.maximum(snr, 0.01)),
            strong=busy & (strong | (cause >= Cause.WIDE_SIGNAL.value)),
            interference=np.maximum(ratio - 1, 0) + tests.hump,
            airtime=busy * airtime,
            rise_db=to_db(rise),
            spectrum=Spectrum(capture.t_s, capture.bins_hz, capture.bin_hz, capture.mean_power * noise.floor.shown),
        )

    def find_boxes(
        self, capture: Capture, tuning: Tuning, view_hz: tuple[float, float]
    ) -> tuple[Boxes | None, Findings]:
        """In place of `judge`, for a scan. There are no boxes if the capture shows nothing of the air."""
        self.noise.update(capture)
        noise = self.noise.expect(capture)
        floor, key = noise.floor, (tuning, capture.center_hz, capture.power.shape[1])
        spectrum = Spectrum(capture.t_s, capture.bins_hz, capture.bin_hz, capture.mean_power * floor.shown)
        if key not in self._finders or self._finders[key].floor is not floor:
            if len(self._finders) == _MOST_FINDERS:
                self._finders.clear()
            self._finders[key] = BoxFinder(capture, floor, view_hz, _BOX_PFA_SHARE * self._options.pfa)
        finder = self._finders[key]
        self._warn_of_faults(capture, noise)
        rise = noise.gain / noise.usual_gain
        is_dead = rise < from_db(-TOLERANCES.dead_db)
        if finder.used.start == finder.used.stop or is_dead.all() or noise.floor_cause in _NO_VIEW:
            return None, verdicts(NO_BOX, tuning, spectrum, noise.gain, noise.floor_cause or Cause.DEAD_TUNING)

        over = rise / _highest_rise(floor)
        is_signal = over > (1 if floor.filled else from_db(TOLERANCES.surely_signal_db))
        raised = np.where(is_signal, rise, _UNKNOWN_RISE if _BUSY[noise.floor_cause] else 1).astype(np.float32)[:, None]
        unsure = ((over > 1) & ~is_signal) | is_dead | bool(noise.floor_cause)
        least = 0.0 if self._options.squelch_db is None else from_db(self._options.squelch_db)
        hits = detect(capture, noise, finder.used)
        boxes = finder.find(hits, raised, unsure, least)
        if capture.samples is not None and len(looks := _looks_with_images(hits, boxes)):
            again = finder.find(_without_images(hits, looks), raised[looks], unsure[looks], least)
            boxes = with_looks(boxes, looks, again)
        return boxes, verdicts(boxes.box, tuning, spectrum, noise.gain / raised[:, 0] * finder.density)

    def _warn_of_faults(self, capture: Capture, noise: Noise) -> None:
        floor = noise.floor
        if capture.clipped.max() > TOLERANCES.most_clipped:
            self._notices.say("overload", capture.center_hz)
        if floor.dead.any() or noise.floor_cause == Cause.DEAD_TUNING:
            dead_hz = capture.bins_hz[floor.dead]
            self._notices.say("dead", float(np.median(dead_hz)) if len(dead_hz) else capture.center_hz)
        elif noise.gain.max() * floor.level.max() < 0.8 * faults.step_power(capture):
            self._notices.say("low gain", capture.center_hz)

    def _table(self, capture: Capture, tuning: Tuning, floor: Floor) -> BandTests:
        key = (tuning, capture.power.shape[1])
        if key not in self._tables or self._tables[key].floor is not floor:
            if len(self._tables) == _MOST_TABLES:
                self._tables.clear()
            self._tables[key] = BandTests(capture, tuning, floor, self._options.pfa)
        return self._tables[key]

    def _doubts(self, hits: Hits, tests: BandTests, band_over: np.ndarray, floor_over: np.ndarray) -> list[Finding]:
        """Why a band in which no tile fired is not idle. The first that applies is given.

        `band_over` and `floor_over` are a band's level and the look's floor, over the highest that noise can be.
        """
        doubts: list[Finding] = []
        if hits.missing is not None:
            doubts.append((tests.span.means(hits.missing) > _MOST_MISSING, Cause.MISSING))
        lowest = from_db(-TOLERANCES.dead_db - TOLERANCES.wander_db) * tests.least
        if np.count_nonzero(dead := (band_over < lowest) & ~tests.masked):
            doubts.append((dead, Cause.DEAD_TUNING))
        if hits.noise.floor_cause:
            doubts.append((np.array(True), hits.noise.floor_cause))
        if floor_over.max() > 1:
            # A band that lies under a raised floor is a gap in it.
            over = np.minimum(floor_over[:, None], band_over / tests.least)
            doubts += [(over > from_db(TOLERANCES.surely_signal_db), Cause.WIDE_SIGNAL), (over > 1, Cause.RAISED_FLOOR)]
        if (hidden := self._hidden_carriers(hits, tests)) is not None:
            doubts.append((hidden, Cause.CARRIER))
        if np.count_nonzero(tests.spur):
            doubts.append((tests.spur, Cause.PROBABLE_SPUR))
            self._notices.say("spur", float(np.median(hits.capture.bins_hz[hits.noise.floor.clock_lines])))
        if np.count_nonzero(tests.masked):
            doubts.append((tests.masked, Cause.MASKED))
        return doubts

    def _faults(self, hits: Hits, tests: BandTests, cause: np.ndarray) -> list[Finding]:
        """What overrules even a tile that fired. The last that applies is given."""
        capture, noise = hits.capture, hits.noise
        found: list[Finding] = []
        if np.count_nonzero(capture.clipped) and (clipped := capture.clipped > TOLERANCES.most_clipped).any():
            self._notices.say("overload", capture.center_hz)
            distortion = hits.ratio.max(axis=1) * faults.distortion_share(capture.clipped)
            real = _BUSY[cause] & (tests.span.highest(hits.ratio) > distortion[:, None])
            found.append((clipped[:, None] & ~real, Cause.CLIPPING))
        lowest_gain = noise.gain.min()
        if np.count_nonzero(tests.dead) or lowest_gain < from_db(-TOLERANCES.dead_db):
            found.append((tests.dead | faults.lifeless(capture)[:, None], Cause.DEAD_TUNING))
            dead_hz = capture.bins_hz[noise.floor.dead]
            self._notices.say("dead", float(np.median(dead_hz)) if len(dead_hz) else capture.center_hz)
        elif lowest_gain * tests.level.max() < 0.8 * faults.step_power(capture):
            self._notices.say("low gain", capture.center_hz)
        if hits.missing is not None:
            found.append((tests.span.means(hits.missing) == 1, Cause.MISSING))
        return found

    def _hidden_carriers(self, hits: Hits, tests: BandTests) -> np.ndarray | None:
        """The bands that hold a carrier which another tuning saw, and which this one hides under DC or a spur."""
        # Only the last look before a retune matters, so a radio that stays put costs next to nothing here.
        before, self._latest = self._latest, hits
        if before and before.capture.center_hz != hits.capture.center_hz:
            peaks = (lines(before.ratio[-1], _LINE_BINS) > tests.line_limit) & before.noise.floor.open_view
            if _any_inside(before.capture, self._lines_hz):
                self._lines_hz = self._lines_hz[~_in_view(before, self._lines_hz)[1]]
            if np.count_nonzero(peaks):
                self._lines_hz = np.append(self._lines_hz, before.capture.bins_hz[peaks])
        if not _any_inside(hits.capture, self._lines_hz):
            return None
        places, in_view = _in_view(hits, self._lines_hz)
        bins = len(hits.capture.bins_hz)
        under = places[~in_view & (places > 0) & (places < bins - 1)]
        return tests.span.sums(np.bincount(under, minlength=bins)) > 0 if len(under) else None


def _highest_rise(floor: Floor) -> float:
    """Of a look's floor over the usual one, that may still be noise."""
    # Wander excuses less where the edges of a signal are known to lie around the tuning.
    wander_db = TOLERANCES.wander_db / 2 if floor.filled else TOLERANCES.wander_db
    return from_db(wander_db) * (1 + floor.gain_variance**0.5)


def _any_inside(capture: Capture, lines_hz: np.ndarray) -> bool:
    return bool(len(lines_hz) and np.count_nonzero((lines_hz > capture.bins_hz[0]) & (lines_hz < capture.bins_hz[-1])))


def _in_view(hits: Hits, lines_hz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The bin of each line, held to the capture's ends, and whether the capture would show it there."""
    places = hits.capture.place_of(lines_hz).round().clip(0, len(hits.capture.bins_hz) - 1).astype(int)
    return places, hits.noise.floor.open_view[places]


def _images(ratio: np.ndarray) -> np.ndarray:
    """The most that each bin can hold of its mirror bin."""
    return mirrored(ratio) * _IMAGE_SHARE


def _dismiss_images(hits: Hits, tests: BandTests, found: Energies) -> None:
    """Test again, with the images taken out, the looks in which a band may have fired on nothing else."""
    images = _images(hits.ratio)
    in_doubt = (found.cause != _IDLE) & (tests.span.highest(images) > 0.1)
    if not np.count_nonzero(in_doubt):
        return
    in_doubt &= tests.span.highest(hits.ratio - images) < tests.line_limit
    if len(looks := np.flatnonzero(in_doubt.any(axis=1))):
        for result, retested in zip(found, tests.test(_without_images(hits, looks)), strict=True):
            result[looks] = np.where(in_doubt[looks], retested, result[looks])


def _looks_with_images(hits: Hits, boxes: Boxes) -> np.ndarray:
    """Those in which some box may be mostly an image."""
    if not len(boxes.box.look) or hits.ratio.max() * _IMAGE_SHARE < _FAINTEST_IMAGE:
        return np.empty(0, int)
    box, bins = boxes.box, len(hits.capture.bins_hz)
    first, last = hits.capture.bins_hz.searchsorted(boxes.bins_hz[[box.first, box.stop - 1]])
    ends = np.stack([bins - last, np.minimum(bins - first + 1, bins - 1)], axis=1) + bins * box.look[:, None]
    mirrors = np.add.reduceat(hits.ratio.ravel(), np.minimum(ends.ravel(), hits.ratio.size - 1))[::2]
    return np.unique(box.look[mirrors * _IMAGE_SHARE * hits.capture.bin_hz > box.power_hz * box.share / 2])


def _without_images(hits: Hits, looks: np.ndarray) -> Hits:
    """Only these looks."""
    capture, noise = hits.capture.looks(looks), hits.noise
    assert capture.samples is not None
    capture = replace(
        capture, power=without_images(capture.samples, capture.power, _images(hits.ratio[looks]) > 1 / 30)
    )
    noise = noise._replace(whitened_psd=capture.mean_power * noise.floor.weights, gain=noise.gain[looks])
    return detect(capture, noise, hits.used)
