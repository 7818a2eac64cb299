"""Scores `scan` on the model-labelled boxes of real recordings, and plots each list over its spectrogram."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import yaml

from sdr_sense import Scanner, Signal, open_radio

_ANY_CENTER_HZ = 403e6  # for a file that does not say


class Listed(NamedTuple):
    file: str
    signals: tuple[Signal, ...]
    transmissions: list[dict]
    spectra: list
    busy_hz: list[tuple[float, float]]  # the labelled boxes

    def rows_in(self, low_hz: float, high_hz: float) -> int:
        return sum(low_hz <= signal.center_hz <= high_hz for signal in self.signals)

    def share_listed(self, low_hz: float, high_hz: float) -> float:
        """Of a box's width, that lies inside one signal."""
        edges_hz = ((s.center_hz - s.width_hz / 2, s.center_hz + s.width_hz / 2) for s in self.signals)
        return max([0.0, *((min(high, high_hz) - max(low, low_hz)) / (high_hz - low_hz) for low, high in edges_hz)])

    def holds_middle(self, low_hz: float, high_hz: float) -> bool:
        """To within half a bin, since the labels put a log's values half a step above where the reader does."""
        middle_hz, bin_hz = (low_hz + high_hz) / 2, self.spectra[0].bin_hz
        return any(abs(s.center_hz - middle_hz) <= (s.width_hz + bin_hz) / 2 for s in self.signals)


def list_recordings(folder: Path, only: str = "") -> Iterator[Listed]:
    manifest = yaml.safe_load((folder / "MANIFEST.yaml").read_text())
    for entry in (entry for entry in manifest["iq"] + manifest["sweeps"] if only in entry["file"]):
        options, center_hz = {}, entry.get("centre_hz") or _ANY_CENTER_HZ
        if "sample_rate_hz" in entry:
            kind = entry["format"].split()[0]
            options = {"format": kind, "sample_rate_hz": entry["sample_rate_hz"]} if kind.startswith("c") else {}
            options["center_hz"] = center_hz
        busy_hz = [tuple(box.get("hz") or (center_hz + hz for hz in box["offset_hz"])) for box in entry["busy"]]
        with Scanner([open_radio(folder / entry["file"], **options)]) as scanner:
            steps = list(scanner.steps())
            events = [event.as_dict() for step in steps for event in step.events]
            spectra = [spectrum for step in steps for spectrum in step.spectra]
            yield Listed(Path(entry["file"]).name, scanner.status().signals, events, spectra, busy_hz)


def plot(listed: list[Listed], path: Path) -> None:
    """Transmissions are red boxes, signals are orange bars along the bottom, and labels are white bars above those."""
    from matplotlib.figure import Figure

    figure = Figure((20, 3.6 * -(-len(listed) // 2)), layout="constrained")
    for axes, each in zip(figure.subplots(-(-len(listed) // 2), 2, squeeze=False).ravel(), listed, strict=False):
        t_s, mhz = np.concatenate([s.t_s for s in each.spectra]), each.spectra[0].bins_hz / 1e6
        level_db = 10 * np.log10(np.maximum(np.concatenate([s.power for s in each.spectra]), 1e-30))
        step_s, half_mhz = (t_s[-1] - t_s[0]) / max(len(t_s) - 1, 1) or 1.0, each.spectra[0].bin_hz / 2e6
        edges = np.append(mhz - half_mhz, mhz[-1] + half_mhz), np.append(t_s, t_s[-1] + step_s)
        axes.pcolormesh(*edges, level_db, vmin=np.nanquantile(level_db, 0.05), rasterized=True)
        for event in each.transmissions[:3000]:
            width = event["width_hz"] / 1e6
            axes.bar(event["center_hz"] / 1e6, event["duration_s"], width, event["t_s"], fill=False, ec="r", lw=0.6)
        bar_s = edges[1][-1] / 25
        for number, signal in enumerate(each.signals):
            bottom_s = -bar_s * (2 + number % 2)
            axes.bar(signal.center_hz / 1e6, bar_s, signal.width_hz / 1e6, bottom_s, color="orange", ec="k", lw=0.4)
        for low_hz, high_hz in each.busy_hz:
            axes.bar(low_hz / 1e6, bar_s, (high_hz - low_hz) / 1e6, -bar_s, align="edge", color="w", ec="k")
        axes.set(title=f"{each.file}: {len(each.signals)} signals", xlabel="MHz", ylabel="seconds")
        axes.ticklabel_format(useOffset=False)
    figure.savefig(path, dpi=90)
