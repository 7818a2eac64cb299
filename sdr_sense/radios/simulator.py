"""A simulated radio: real 8-bit IQ, rendered from a scene, on a clock of its own."""

import math
from functools import cache, lru_cache
from pathlib import Path
from zlib import crc32

import numpy as np
from scipy.fft import fftfreq, ifft

from sdr_sense.bands import Band
from sdr_sense.capture import USUAL_CLOCK_HZ, Tuning
from sdr_sense.errors import InputError
from sdr_sense.files import user_path
from sdr_sense.radios.base import IQRadio, RadioOptions
from sdr_sense.radios.scene import Activity, Emitter, Scene

DEMO_SCENE = Path(__file__).parents[1] / "data" / "demo.yaml"
_TABLE_BITS = 14
_SIDE_BY_SIDE = 4  # transforms, which SciPy runs in the lanes of one vector register


def open_source(source: str, options: RadioOptions) -> "SimRadio":
    path = user_path(source.partition(":")[2] or DEMO_SCENE)
    if not path.exists():
        raise InputError(f"no scene at {path}; put a YAML file's path after sim:, or use sim alone for the demo")
    scene = Scene.load(path)
    if options.span_hz:
        raise InputError("--span is for recordings; narrow the simulated radio with -s RATE")
    if options.center_hz is not None or options.format is not None:
        flag = "--center" if options.format is None else "--format"
        raise InputError(f"{flag} is for recordings; leave it out with the simulator, which tunes to the bands (-f)")
    if options.ppm or options.shift_hz:
        flag = "-p" if options.ppm else "--shift"
        raise InputError(f"{flag} does not apply to the simulator, whose frequencies are the scene's; leave it out")
    if options.sample_rate_hz:
        receiver = scene.receiver.check(dict(scene.receiver) | {"sample_rate": options.sample_rate_hz}, "-s")
        scene = scene.model_copy(update={"receiver": receiver})
    return SimRadio(scene, options.seed)


@cache
def _gaussian_table() -> np.ndarray:
    """Evenly spread quantiles of a complex Gaussian with unit power on each axis.

    Its power is exponential, and its phase steps by the golden angle. Looking one up at random is many times faster
    than drawing two normals, and the transform smooths the steps away.
    """
    index = np.arange(1 << _TABLE_BITS)
    power = -2 * np.log((index + 0.5) / len(index))
    phase = index * np.pi * (3 - math.sqrt(5))
    return (np.sqrt(power) * np.exp(1j * phase)).astype(np.complex64)


@lru_cache(4)
def _twiddles(n: int) -> np.ndarray:
    rows = math.gcd(n, 128)
    return np.exp(2j * np.pi / n * np.outer(np.arange(rows), np.arange(n // rows))).astype(np.complex64)


def _inverse_fft(spectra: np.ndarray) -> np.ndarray:
    """Of each row."""
    if len(spectra) >= _SIDE_BY_SIDE:
        return ifft(spectra, norm="ortho", overwrite_x=True)
    return np.array([_split_inverse_fft(spectrum) for spectrum in spectra])


def _split_inverse_fft(spectrum: np.ndarray) -> np.ndarray:
    """Cooley and Tukey's split into many short transforms, which SciPy runs side by side, over twice as fast."""
    twiddles = _twiddles(len(spectrum))
    columns = ifft(spectrum.reshape(twiddles.shape), axis=0, norm="ortho", overwrite_x=True)
    columns *= twiddles
    return ifft(columns.T, axis=0, norm="ortho").ravel()


@lru_cache(4)
def _imbalance(image: float, n: int) -> np.ndarray:
    """The gains of I and Q in turn. That they are unequal mirrors the spectrum, with the amplitude `image`."""
    return np.tile(np.array([1, (1 - image) / (1 + image)], np.float32), n)


class SimRadio(IQRadio):
    name = "sim"
    live = False
    simulated = True
    ranges_hz = ((1e6, 6e9),)

    def __init__(self, scene: Scene, seed: int | None = None) -> None:
        seed = scene.seed if seed is None else seed
        self.scene, self._receiver = scene, scene.receiver
        self.sample_rate_hz, self.retune_s = scene.receiver.sample_rate, scene.receiver.retune
        self.duration_s = scene.duration
        self.rng = np.random.Generator(np.random.SFC64(seed))
        self._ripple_phases = np.random.default_rng(scene.seed).uniform(0, 2 * np.pi, 4)  # the same in every run
        self._activities = [Activity(emitter, (seed, k)) for k, emitter in enumerate(scene.emitters)]
        self._lows_hz = np.array([emitter.center - emitter.width / 2 for emitter in scene.emitters])
        self._highs_hz = np.array([emitter.center + emitter.width / 2 for emitter in scene.emitters])
        self._now_s, self._center_hz = 0.0, math.nan
        self._response = lru_cache(128)(self._make_response)
        self._noise = lru_cache(128)(self._make_noise)
        self._amplitude = lru_cache(32)(self._make_amplitude)
        self._in_capture = lru_cache(128)(self._find_in_capture)
        self._tone = lru_cache(64)(self._make_tone)
        self._spurs = lru_cache(2)(self._make_spurs)

    @property
    def now_s(self) -> float:
        return self._now_s

    @property
    def epoch_s(self) -> float:
        return self.scene.start.timestamp()

    @property
    def settings(self) -> dict[str, str | float]:
        # A calibration belongs to one receiver, and every scene may have another.
        receiver = crc32(repr((self.scene.receiver, self.scene.seed)).encode())
        return super().settings | {"receiver": f"{receiver:08x}"}

    def wait_until(self, now_s: float) -> None:
        self._now_s = max(self._now_s, now_s)

    def default_bands(self) -> list[Band]:
        return self.scene.parsed_bands()

    def airtime(self, band: Band, start_s: float, end_s: float) -> float:
        """The truth: the share of this time in which some emitter inside the band is on."""
        bursts = (self._activities[k].bursts(start_s, end_s) for k in self._inside(band.low_hz, band.high_hz))
        on_s, reached_s = 0.0, start_s
        for begin_s, finish_s in sorted(burst for found in bursts for burst in found):
            on_s += max(0.0, finish_s - max(begin_s, reached_s))
            reached_s = max(reached_s, finish_s)
        return on_s / (end_s - start_s)

    def bursts(self, emitter: int, start_s: float, end_s: float) -> list[tuple[float, float]]:
        """The truth: when the scene's emitter of this number is on."""
        return self._activities[emitter].bursts(start_s, end_s)

    def skip(self, center_hz: float, looks: int) -> tuple[np.ndarray, np.ndarray]:
        """In place of a capture: when each look began, and the numbers of the emitters that it could show."""
        self._tune(center_hz)
        look_s = self.framing.look_samples / self.sample_rate_hz
        began_s, self._now_s = self._now_s, self._now_s + looks * look_s
        half_hz = self.span_hz / 2
        return began_s + look_s * np.arange(looks), self._inside(center_hz - half_hz, center_hz + half_hz)

    def truth(self, tuning: Tuning, looks: int) -> tuple[np.ndarray, np.ndarray]:
        """In place of a capture: when each look began, and which of the tuning's ranges held a signal in it."""
        t_s, _ = self.skip(tuning.center_hz, looks)
        began_s, look_s = float(t_s[0]), self.framing.look_samples / self.sample_rate_hz
        on = np.zeros((looks, len(tuning.bands)), bool)
        for k in self._inside(tuning.low_hz.min(), tuning.high_hz.max()):
            for on_s, off_s in self._activities[k].bursts(began_s, self._now_s):
                rows = slice(int((on_s - began_s) / look_s), math.ceil((off_s - began_s) / look_s))
                on[rows] |= (self._lows_hz[k] < tuning.high_hz) & (self._highs_hz[k] > tuning.low_hz)
        return t_s, on

    def _tune(self, center_hz: float) -> None:
        if center_hz != self._center_hz:
            self._now_s, self._center_hz = self._now_s + self.retune_s, center_hz

    def read(self, center_hz: float, n_samples: int) -> tuple[np.ndarray, float]:
        self._tune(center_hz)
        began_s, pieces = self._now_s, []
        # A look at a time: one size of transform serves throughout, and bursts seldom start inside so short a piece.
        size = self.framing.look_samples if hasattr(self, "framing") else n_samples
        looks, rest = divmod(n_samples, size)
        for first in range(0, looks, _SIDE_BY_SIDE):
            pieces += self._render(min(looks - first, _SIDE_BY_SIDE), size)
        if rest:
            pieces += self._render(1, rest)
        return np.concatenate(pieces), began_s

    def _render(self, looks: int, n: int) -> list[np.ndarray]:
        """The next looks of n samples each: noise and every emitter, through the receiver's filter and converter."""
        spectra, starts_s, waves = self._white_spectra((looks, n)), [], []
        for spectrum in spectra:
            starts_s.append(self._now_s)
            self._now_s += n / self.sample_rate_hz
            amplitude, look_waves = self._on_air(n, starts_s[-1])
            spectrum *= amplitude
            waves.append(look_waves)
        pieces = []
        for iq, look_waves, start_s in zip(_inverse_fft(spectra), waves, starts_s, strict=True):
            for wave in look_waves:
                iq += wave
            pieces.append(self._digitise(iq, start_s))
        return pieces

    def _inside(self, low_hz: float, high_hz: float) -> np.ndarray:
        return np.flatnonzero((self._lows_hz < high_hz) & (self._highs_hz > low_hz))

    def _find_in_capture(self, center_hz: float) -> list[int]:
        return self._inside(center_hz - self.sample_rate_hz / 2, center_hz + self.sample_rate_hz / 2).tolist()

    def _on_air(self, n: int, start_s: float) -> tuple[np.ndarray, list[np.ndarray]]:
        """From `start_s` until now: the amplitude by bin of all that is like noise, and the samples of the rest."""
        rate_hz = self.sample_rate_hz
        waves = self._clock_lines(n)
        noise_like = []  # emitters that stay on, with their SNRs: they share the noise's one transform
        for k in self._in_capture(self._center_hz):
            emitter, bursts = self.scene.emitters[k], self._activities[k].bursts(start_s, self._now_s)
            if not bursts:
                continue
            snr = 10 ** (float(emitter.snr_db.at(start_s)) / 10)
            gate = np.zeros(n, bool)
            for on_s, off_s in bursts:
                gate[round((on_s - start_s) * rate_hz) : round((off_s - start_s) * rate_hz)] = True
            if emitter.kind == "wideband" and gate.all():
                noise_like.append((k, snr))
            elif gate.any():
                waves.append(self._wave(emitter, n) * (gate * np.float32(math.sqrt(snr))))
        return self._amplitude(self._center_hz, n, tuple(noise_like)), waves

    def _wave(self, emitter: Emitter, n: int) -> np.ndarray:
        """The emitter at an SNR of 0 dB."""
        rate_hz = self.sample_rate_hz
        if emitter.kind == "wideband":
            return self._shaped_noise(self._covered(emitter, n))
        if emitter.kind == "ofdm":
            useful = max(2, round(emitter.symbol * rate_hz))
            guard = round(emitter.guard * useful)
            symbols = self._shaped_noise(np.tile(self._covered(emitter, useful), (n // (useful + guard) + 2, 1)))
            stream = np.hstack([symbols[:, useful - guard :], symbols]).ravel()
            return stream[self.rng.integers(useful + guard) :][:n]
        offset = (emitter.center - self._center_hz) / rate_hz
        carrier = self._tone(offset, n) * float(self._response(self._center_hz, n)[round(offset * n) % n])
        if emitter.kind == "tone":
            return carrier * complex(np.exp(2j * np.pi * self.rng.random()))
        # Narrowband: frequency modulation by noise, as voice or data gives, with a constant envelope.
        knots = np.arange(0, n + rate_hz / emitter.width * 8, rate_hz / emitter.width * 8)
        deviation = np.interp(np.arange(n), knots, self.rng.uniform(-0.35, 0.35, len(knots)))
        phase = (np.cumsum(deviation) * (2 * np.pi * emitter.width / rate_hz)).astype(np.float32)
        return carrier * (np.cos(phase) + 1j * np.sin(phase)) * math.sqrt(emitter.width / rate_hz)

    def _covered(self, emitter: Emitter, n: int) -> np.ndarray:
        """Which of n transform bins the emitter fills."""
        edges = (
            (side * emitter.width + emitter.center - self._center_hz) / self.sample_rate_hz for side in (-0.5, 0.5)
        )
        first, last = (min(max(round(edge * n), -(n // 2)), (n + 1) // 2) for edge in edges)
        covered = np.zeros(n, np.float32)
        covered[max(first, 0) : max(last, 0)] = 1
        covered[n + min(first, 0) : n + min(last, 0)] = 1
        return covered

    def _shaped_noise(self, amplitude: np.ndarray) -> np.ndarray:
        """Gaussian noise with this amplitude in each transform bin, through the receiver's filter."""
        n = amplitude.shape[-1]
        spectra = self._white_spectra(amplitude.shape)
        spectra *= amplitude * self._response(self._center_hz, n)
        return _inverse_fft(spectra.reshape(-1, n)).reshape(amplitude.shape)

    def _white_spectra(self, shape: tuple[int, ...]) -> np.ndarray:
        size = math.prod(shape)
        draws = self.rng.bit_generator.random_raw(size // 4 + 1).view(np.uint16)[:size]
        return _gaussian_table().take(draws >> (16 - _TABLE_BITS), mode="wrap").reshape(shape)

    def _make_amplitude(self, center_hz: float, n: int, noise_like: tuple[tuple[int, float], ...]) -> np.ndarray:
        """In each transform bin, of the noise and these emitters together. It is complex, which multiplies faster."""
        density = self._noise(center_hz, n).copy()
        for k, snr in noise_like:
            density += snr * self._covered(self.scene.emitters[k], n)
        return (np.sqrt(density) * self._response(center_hz, n)).astype(np.complex64)

    def _make_noise(self, center_hz: float, n: int) -> np.ndarray:
        noise = self.scene.noise
        if not noise.humps and not noise.ripple_db:
            return np.ones(n, np.float32)
        return noise.density(center_hz + fftfreq(n, 1 / self.sample_rate_hz))

    def _clock_lines(self, n: int) -> list[np.ndarray]:
        snr_db, step_hz, half_hz = self._receiver.clock_lines_db, USUAL_CLOCK_HZ / 2, self.sample_rate_hz / 2
        if snr_db is None:
            return []
        multiples = range(
            math.ceil((self._center_hz - half_hz) / step_hz), int((self._center_hz + half_hz) // step_hz) + 1
        )
        lines = (Emitter.check({"kind": "tone", "center": k * step_hz, "snr_db": snr_db}) for k in multiples)
        return [self._wave(line, n) * np.float32(10 ** (snr_db / 20)) for line in lines]

    def _make_tone(self, offset: float, n: int) -> np.ndarray:
        return (math.sqrt(2) * np.exp(2j * np.pi * offset * np.arange(n))).astype(np.complex64)

    def _make_spurs(self, n: int) -> np.ndarray:
        tones = (self._tone(offset, n) * 10 ** (snr_db / 20) for offset, snr_db in self._receiver.spurs.items())
        return sum(tones, np.zeros(n, np.complex64))

    def _make_response(self, center_hz: float, n: int) -> np.ndarray:
        """The receiver's amplitude response at each of n transform bins."""
        receiver, edge = self._receiver, 2 * fftfreq(n).astype(np.float32)  # -1 to 1 across the capture
        if receiver.perfect:
            return np.ones(n, np.float32)
        slow, fast, tilt = np.sin(2 * np.pi * center_hz / np.array([310e6, 47e6, 1.3e6]) + self._ripple_phases[:3])
        gain_db = float(receiver.gain_ripple_db * (0.7 * slow + 0.3 * fast)) + float(receiver.tilt_db * tilt / 2) * edge
        squared = edge * edge
        return np.exp((gain_db - receiver.rolloff_db * squared * squared * squared) * (math.log(10) / 20))

    def _digitise(self, iq: np.ndarray, t_s: float) -> np.ndarray:
        receiver, values = self._receiver, iq.view(np.float32)
        scale, bias = receiver.noise_lsb, 128.0  # truncation then centres the bytes on 127.5
        if not receiver.perfect:
            iq += self._spurs(len(iq))
            image = 10 ** (-receiver.image_db / 20)
            values *= _imbalance(image, len(iq))
            scale *= 10 ** (receiver.gain_drift_db * math.sin(2 * math.pi * t_s / 1200 + self._ripple_phases[3]) / 20)
            bias += receiver.dc_lsb
        gain_db = sum(step_db for hz, step_db in receiver.switches.items() if self._center_hz >= hz)
        gain_db += float(receiver.gain_db.at(t_s)) if receiver.gain_db else 0
        values *= scale * 10 ** (gain_db / 20)
        values += bias
        return values.clip(0, 255, out=values).astype(np.uint8)
