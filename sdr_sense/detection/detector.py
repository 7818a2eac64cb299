"""The energy detector. It turns a capture into a verdict, with its cause, for each look and band.

    ratio[look, bin] = power / expected noise

A band is busy if the mean of `ratio` passes a threshold, over the whole band or over a tile inside it. It is idle if no
test fires, and no raised floor, spur or receiver fault could hide a signal. findings.py maps each cause to its verdict.
`Detector.judge` lists the steps; a scan calls `find_boxes` instead.
Powers are linear, 1 at full scale, unless the name ends in `_db`. Arrays are (looks, bands) unless marked.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sdr_sense.capture import Capture, Tuning
from sdr_sense.detection import faults, image
from sdr_sense.detection.bands import BandResults, BandTests
from sdr_sense.detection.boxes import NO_BOX, Boxes, BoxFinder, verdicts, with_looks
from sdr_sense.detection.carriers import CarrierMemory
from sdr_sense.detection.findings import VERDICT_OF, Cause, Findings, Spectrum, Verdict
from sdr_sense.detection.floor import Floor
from sdr_sense.detection.hits import Hits, detect
from sdr_sense.detection.model import ExpectedNoise, NoiseModel
from sdr_sense.detection.statistics import from_db, to_db
from sdr_sense.detection.tolerances import TOLERANCES
from sdr_sense.errors import InputError
from sdr_sense.units import format_number

_MAX_CACHED_TESTS, _MAX_CACHED_FINDERS = 4096, 256
_MAX_MISSING = 0.1  # the share of its bins that an idle band may lack in a log
_BOX_PFA_SHARE = 0.01  # of --pfa: a false box costs a scan far more than a false verdict costs a band
_ASSUMED_RISE = 3.0  # a signal that is the floor itself has no measurable level, so it is given an SNR of 3 dB
_LOW_GAIN_LSB_POWER = 0.8  # the gain is too low if the noise is under this share of the power of one LSB
_DEAD_GAIN = from_db(-TOLERANCES.dead_db)
_BUSY_MARGIN = from_db(TOLERANCES.busy_margin_db)
_NO_DATA = (Cause.DEAD_TUNING, Cause.NO_FLOOR)
_IDLE = Cause.NOISE_ONLY.value  # numpy compares with a plain integer faster
_BUSY = VERDICT_OF == Verdict.BUSY  # indexed by cause

MaskedCause = tuple[np.ndarray, int]  # a mask that broadcasts to (looks, bands), and the cause that applies there


@dataclass(frozen=True)
class DetectorOptions:
    pfa: float = 0.01  # the probability that noise alone makes a band busy in one look
    floor_db: float | None = None  # the noise in dBFS/Hz, where the user knows it
    squelch_db: float | None = None  # a signal less than this far above the noise does not count

    def __post_init__(self) -> None:
        if not 1e-9 <= self.pfa <= 0.5:
            raise InputError(f"the false-alarm rate (--pfa) must be between 1e-9 and 0.5, not {self.pfa}")
        if self.floor_db is not None and not -300 <= self.floor_db <= 200:
            given = format_number(self.floor_db)
            raise InputError(f"the noise floor (--floor) must be between -300 and 200 dB, not {given}")
        if self.squelch_db is not None and not -30 <= self.squelch_db <= 150:
            given = format_number(self.squelch_db)
            raise InputError(f"the squelch (--squelch) must be between -30 and 150 dB, not {given}")


class _Levels(NamedTuple):
    """What was measured in each band, as linear ratios."""

    rise: np.ndarray  # (looks,) the look's own floor over the baseline
    signal_rise: np.ndarray  # (looks, 1) that rise where it is too high to be noise; otherwise 1
    power: np.ndarray  # the band's mean power over the noise
    snr: np.ndarray
    airtime: np.ndarray | float  # the share of the look in which the signal was on


class Detector:
    """Judges one radio's captures against its noise model."""

    def __init__(self, noise: NoiseModel, options: DetectorOptions, remedies: faults.Remedies | None = None) -> None:
        self.noise, self._options = noise, options
        self._fault_log = faults.FaultLog(remedies or faults.Remedies())
        self._carriers = CarrierMemory()
        self._tests: dict[tuple[Tuning, int], BandTests] = {}
        self._finders: dict[tuple[Tuning, float, int], BoxFinder] = {}

    def judge(self, capture: Capture, tuning: Tuning) -> Findings:
        """The verdicts for the bands of `tuning`, in each look of the capture."""
        # 1. Work out the noise that each bin should hold, and divide the spectrogram by it.
        self.noise.update(capture)
        noise = self.noise.expect(capture)
        tests = self._band_tests(capture, tuning, noise.floor)
        hits = detect(capture, noise, tests.used)

        # 2. Run the energy tests, and discount the mirror images of strong signals.
        results = tests.run(hits)
        any_fired = bool(np.count_nonzero(results.cause))  # which is several times as fast as any()
        if any_fired and capture.samples is not None:
            image.retest_bands(hits, tests, results)
        levels = _measure_levels(hits, tests, results, any_fired)

        # 3. A band in which no test fired is idle only if no raised floor, spur or missing bin could hide a signal.
        cause = results.cause
        objections = self._objections_to_idle(hits, tests, results.ratio, levels.rise)
        objections = self._apply_squelch(cause, objections, levels.snr, noise)
        for where, objection in objections:
            np.copyto(cause, objection, where=where & (cause == _IDLE), casting="unsafe")

        # 4. A receiver fault overrules even a test that fired.
        for where, fault in self._faults(hits, tests, cause):
            np.copyto(cause, fault, where=where, casting="unsafe")
        return _findings(hits, tests, results, levels)

    def find_boxes(
        self, capture: Capture, tuning: Tuning, view_hz: tuple[float, float]
    ) -> tuple[Boxes | None, Findings]:
        """The signals between the two frequencies of `view_hz`. It is None if the capture shows nothing of the air."""
        self.noise.update(capture)
        noise = self.noise.expect(capture)
        floor, spectrum = noise.floor, _spectrum(capture, noise.floor)
        finder = self._box_finder(capture, tuning, floor, view_hz)
        self._report_scan_faults(capture, noise)

        rise = noise.gain / noise.baseline_gain
        is_dead = rise < _DEAD_GAIN
        if finder.used.start == finder.used.stop or is_dead.all() or noise.floor_cause in _NO_DATA:
            return None, verdicts(NO_BOX, tuning, spectrum, noise.gain, noise.floor_cause or Cause.DEAD_TUNING)

        # A floor that is clearly too high is itself a signal. One that is a little too high proves nothing.
        over_max = rise / _max_noise_rise(floor)
        is_signal = over_max > (1 if floor.fully_occupied else _BUSY_MARGIN)
        default_rise = _ASSUMED_RISE if _BUSY[noise.floor_cause] else 1
        signal_rise = np.where(is_signal, rise, default_rise).astype(np.float32)[:, None]
        inconclusive = ((over_max > 1) & ~is_signal) | is_dead | bool(noise.floor_cause)

        min_snr = 0.0 if self._options.squelch_db is None else from_db(self._options.squelch_db)
        hits = detect(capture, noise, finder.used)
        boxes = finder.find(hits, signal_rise, inconclusive, min_snr)
        if capture.samples is not None and len(looks := image.looks_with_image_boxes(hits, boxes)):
            again = finder.find(image.without_images(hits, looks), signal_rise[looks], inconclusive[looks], min_snr)
            boxes = with_looks(boxes, looks, again)
        noise_density = noise.gain / signal_rise[:, 0] * finder.density
        return boxes, verdicts(boxes.box, tuning, spectrum, noise_density)

    def _band_tests(self, capture: Capture, tuning: Tuning, floor: Floor) -> BandTests:
        """Thresholds are costly, so they are kept until the floor is fitted again."""
        key = (tuning, capture.power.shape[1])
        if key not in self._tests or self._tests[key].floor is not floor:
            if len(self._tests) == _MAX_CACHED_TESTS:
                self._tests.clear()
            self._tests[key] = BandTests(capture, tuning, floor, self._options.pfa)
        return self._tests[key]

    def _box_finder(self, capture: Capture, tuning: Tuning, floor: Floor, range_hz: tuple[float, float]) -> BoxFinder:
        key = (tuning, capture.center_hz, capture.power.shape[1])
        if key not in self._finders or self._finders[key].floor is not floor:
            if len(self._finders) == _MAX_CACHED_FINDERS:
                self._finders.clear()
            self._finders[key] = BoxFinder(capture, floor, range_hz, _BOX_PFA_SHARE * self._options.pfa)
        return self._finders[key]

    def _objections_to_idle(
        self, hits: Hits, tests: BandTests, ratio: np.ndarray, rise: np.ndarray
    ) -> list[MaskedCause]:
        """The reasons why a band in which no test fired is not idle. The first that applies is reported."""
        # Each band's level, and each look's floor, as a multiple of the highest that noise can be.
        max_rise = _max_noise_rise(hits.noise.floor)
        band_over_max, floor_over_max = ratio * rise[:, None] / max_rise, rise / max_rise

        objections: list[MaskedCause] = []
        if hits.missing is not None:
            objections.append((tests.span.means(hits.missing) > _MAX_MISSING, Cause.MISSING))
        dead_threshold = from_db(-TOLERANCES.dead_db - TOLERANCES.wander_db) * tests.lower_bound
        dead = (band_over_max < dead_threshold) & ~tests.masked
        if np.count_nonzero(dead):
            objections.append((dead, Cause.DEAD_TUNING))
        if hits.noise.floor_cause:
            objections.append((np.array(True), hits.noise.floor_cause))
        if floor_over_max.max() > 1:
            # A band that is lower than a raised floor is a gap in the wide signal, and is judged by its own level.
            over_max = np.minimum(floor_over_max[:, None], band_over_max / tests.lower_bound)
            objections += [(over_max > _BUSY_MARGIN, Cause.WIDE_SIGNAL), (over_max > 1, Cause.RAISED_FLOOR)]
        hidden = self._carriers.hidden_in_bands(hits, tests)
        if hidden is not None:
            objections.append((hidden, Cause.CARRIER))
        if np.count_nonzero(tests.spur):
            objections.append((tests.spur, Cause.PROBABLE_SPUR))
            self._fault_log.report("spur", float(np.median(hits.capture.bins_hz[hits.noise.floor.clock_lines])))
        if np.count_nonzero(tests.masked):
            objections.append((tests.masked, Cause.MASKED))
        return objections

    def _apply_squelch(
        self, cause: np.ndarray, objections: list[MaskedCause], snr: np.ndarray, noise: ExpectedNoise
    ) -> list[MaskedCause]:
        """Clear `cause` in place where the signal is under the squelch. Returns the objections that still hold."""
        if self._options.squelch_db is None:
            return objections
        above_squelch = snr >= from_db(self._options.squelch_db)
        cause *= above_squelch  # 0 is NOISE_ONLY
        if noise.floor_cause:  # without a trusted floor, the SNR of a wide signal is not known
            return objections
        wide = (Cause.RAISED_FLOOR, Cause.WIDE_SIGNAL)
        return [(where & above_squelch if why in wide else where, why) for where, why in objections]

    def _faults(self, hits: Hits, tests: BandTests, cause: np.ndarray) -> list[MaskedCause]:
        """Clipping, a dead tuner and missing data. The last that applies is reported."""
        capture, noise = hits.capture, hits.noise
        found: list[MaskedCause] = []
        if np.count_nonzero(capture.clipped) and (clipped := capture.clipped > TOLERANCES.max_clipped).any():
            self._fault_log.report("overload", capture.center_hz)
            distortion = hits.ratio.max(axis=1) * faults.distortion_share(capture.clipped)
            above_distortion = _BUSY[cause] & (tests.span.maxima(hits.ratio) > distortion[:, None])
            found.append((clipped[:, None] & ~above_distortion, Cause.CLIPPING))
        lowest_gain = noise.gain.min()
        if np.count_nonzero(tests.dead) or lowest_gain < _DEAD_GAIN:
            found.append((tests.dead | faults.dead_looks(capture)[:, None], Cause.DEAD_TUNING))
            self._report_dead(capture, noise.floor)
        else:
            self._report_if_gain_is_low(capture, lowest_gain * tests.level.max())
        if hits.missing is not None:
            found.append((tests.span.means(hits.missing) == 1, Cause.MISSING))
        return found

    def _report_scan_faults(self, capture: Capture, noise: ExpectedNoise) -> None:
        if capture.clipped.max() > TOLERANCES.max_clipped:
            self._fault_log.report("overload", capture.center_hz)
        if noise.floor.dead.any() or noise.floor_cause == Cause.DEAD_TUNING:
            self._report_dead(capture, noise.floor)
        else:
            self._report_if_gain_is_low(capture, noise.gain.max() * noise.floor.level.max())

    def _report_dead(self, capture: Capture, floor: Floor) -> None:
        dead_hz = capture.bins_hz[floor.dead]
        self._fault_log.report("dead", float(np.median(dead_hz)) if len(dead_hz) else capture.center_hz)

    def _report_if_gain_is_low(self, capture: Capture, bin_noise: float) -> None:
        if bin_noise < _LOW_GAIN_LSB_POWER * faults.lsb_power(capture):
            self._fault_log.report("low gain", capture.center_hz)


def _max_noise_rise(floor: Floor) -> float:
    """The highest that a look's floor may stand over the baseline and still be noise: wander, plus a standard error."""
    # Only half the wander is allowed where a signal's edges are known to lie on both sides of the tuning.
    wander_db = TOLERANCES.wander_db / 2 if floor.fully_occupied else TOLERANCES.wander_db
    return from_db(wander_db) * (1 + floor.gain_variance**0.5)


def _measure_levels(hits: Hits, tests: BandTests, results: BandResults, any_fired: bool) -> _Levels:
    noise = hits.noise
    airtime = tests.airtime(hits) if any_fired else 1.0
    # Where a look's floor is too high to be noise, levels are measured against the baseline instead.
    rise = noise.gain / noise.baseline_gain
    signal_rise = np.where(rise > _max_noise_rise(noise.floor), rise, 1.0).astype(np.float32)[:, None]
    power, snr = results.ratio * signal_rise, np.zeros_like(results.ratio)
    if any_fired or signal_rise.max() > 1:
        # A busy band's power includes its guard bins, where its signal may lie.
        excess = hits.ratio * signal_rise - noise.floor.whitened_noise
        mean_excess = tests.span.sums(excess) / tests.span.count
        power = np.where(results.cause, 1 + np.maximum(mean_excess, 0), power)
        # SNR = Σ excess² / Σ excess / airtime. Weighting by itself keeps empty bins from diluting a narrow signal.
        positive = np.maximum(excess, 0)
        snr = tests.outer.sums(positive * positive) / np.maximum(tests.outer.sums(positive), 1e-9) / airtime
    return _Levels(rise, signal_rise, power, snr, airtime)


def _findings(hits: Hits, tests: BandTests, results: BandResults, levels: _Levels) -> Findings:
    cause = results.cause
    busy = _BUSY.take(cause)
    noise_power = hits.gain / levels.signal_rise * (tests.level * tests.width_bins)
    power_db = to_db(noise_power * levels.power)
    if hits.missing is not None:
        power_db[tests.span.means(hits.missing) == 1] = np.nan
    snr = levels.snr
    if hits.noise.floor_cause == Cause.OFDM:
        # The floor is the signal itself, so its SNR is not known. What stands above that floor is only scatter.
        snr = np.where((cause == Cause.OFDM) & (levels.signal_rise == 1), 0, snr)
    not_from_a_threshold = cause >= Cause.WIDE_SIGNAL.value  # of the busy causes: a wide signal, OFDM or a spur
    return Findings(
        cause=cause,
        power_db=power_db,
        noise_db=to_db(noise_power),
        snr_db=to_db(np.maximum(snr, 0.01)),
        strong=busy & (results.strong | not_from_a_threshold),
        interference=np.maximum(results.ratio - 1, 0) + tests.excess_noise,
        airtime=busy * levels.airtime,
        rise_db=to_db(levels.rise),
        spectrum=_spectrum(hits.capture, hits.noise.floor),
    )


def _spectrum(capture: Capture, floor: Floor) -> Spectrum:
    return Spectrum(capture.t_s, capture.bins_hz, capture.bin_hz, capture.mean_power * floor.equalizer)
