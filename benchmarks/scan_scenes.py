"""Random scenes of mixed emitters, and a scan's list scored against their truth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sdr_sense import Signal
from sdr_sense.radios.scene import Emitter, Scene

LOW_HZ, HIGH_HZ = 144e6, 174e6


def mixed_scene(seed: int, count: int = 12, low_hz: float = LOW_HZ, high_hz: float = HIGH_HZ) -> Scene:
    """Emitters of 10 to 35 dB and 8 kHz to 1.2 MHz, of every kind and timing. The first two are 12.5 kHz apart."""
    rng, emitters = np.random.default_rng(seed), list[dict]()
    widths_hz = [8e3, 8e3, 1.2e6, *np.exp(rng.uniform(np.log(8e3), np.log(1.2e6), count - 3)).tolist()]
    for number, width_hz in enumerate(widths_hz):
        while True:
            center_hz = emitters[0]["center"] + 12.5e3 if number == 1 else rng.uniform(low_hz + 7e5, high_hz - 7e5)
            if number == 1 or all(abs(center_hz - e["center"]) > (width_hz + e["width"]) / 2 + 50e3 for e in emitters):
                break
        kind = str(rng.choice(["narrowband", "wideband"] if width_hz < 200e3 else ["wideband", "ofdm"]))
        timings = [
            {},
            {"burst": float(np.exp(rng.uniform(np.log(0.02), np.log(3)))), "duty": rng.uniform(0.1, 0.6)},
            {"period": rng.uniform(1, 10), "duty": rng.uniform(0.05, 0.3), "phase": rng.uniform(0, 10)},
        ]
        # Wide signals are kept weak enough for 8 bits, and neighbours within 15 dB of each other.
        snr_db = rng.uniform(10, 25 if number < 2 else min(35, 20 + 10 * np.log10(1.2e6 / width_hz)))
        emitters.append(
            {"center": center_hz, "width": width_hz, "kind": kind, "snr_db": snr_db} | timings[rng.integers(3)]
        )
    return Scene.check({"bands": [f"{low_hz}:{high_hz}"], "emitters": emitters, "seed": seed})


class Score(NamedTuple):
    missed: list[Emitter]
    repeated: list[Emitter]
    off_center: list[Emitter]  # by more than 2.5 kHz and a tenth of its width
    off_width: list[Emitter]  # by more than a factor of 2
    ghosts: list[Signal]

    @property
    def is_right(self) -> bool:
        return not any(self[:4]) and len(self.ghosts) <= 1


def score(scene: Scene, signals: Sequence[Signal]) -> Score:
    result, owned = Score([], [], [], [], []), set()
    for emitter in scene.emitters:
        own = [s for s in signals if abs(s.center_hz - emitter.center) < max(emitter.width / 2, 2.5e3)]
        owned |= set(own)
        if len(own) != 1:
            (result.repeated if own else result.missed).append(emitter)
        elif abs(own[0].center_hz - emitter.center) > max(2.5e3, emitter.width / 10):
            result.off_center.append(emitter)
        elif emitter.width and not 0.5 <= own[0].width_hz / emitter.width <= 2:
            result.off_width.append(emitter)
    result.ghosts.extend(signal for signal in signals if signal not in owned)
    return result
