"""A series says what the stored numbers are about, and so how they fit the columns of another run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sdr_sense.bands import Band
from sdr_sense.history import version1
from sdr_sense.sensing.ledger import Evidence, Segments
from sdr_sense.sensing.totals import FIELDS, LEVEL_ROWS, Totals, busiest_by_band, ratio

_NO_EFFECT_ON_LEVELS = {"ppm", "driver"}


def edges(bands: Sequence[Band]) -> list[tuple[float, float]]:
    """What makes a band the same band in another run. Rounded, since a grid and a plan add up differently."""
    return [(round(band.low_hz, 2), round(band.high_hz, 2)) for band in bands]


class Column(NamedTuple):
    radio: str
    band: int
    low_hz: float  # of the segment
    high_hz: float


@dataclass(frozen=True, eq=False)
class Series:
    """The runs that sensed one list of bands with the same radios and gains, or the replays of one recording."""

    bands: Sequence[Band]
    fields: list[str]
    goal: Any  # of the latest run, as are the settings
    settings: dict[str, Any]
    radios: dict[str, dict[str, Any]]  # the settings of each
    columns: Sequence[Column]  # by radio, then band, then frequency
    simulated: bool
    recording: dict[str, Any] | None = None  # its size, digest and epoch_s

    @classmethod
    def from_json(cls, described: dict[str, Any]) -> "Series":
        described = described if "columns" in described else version1.upgrade_description(described)
        bands, columns = [Band(**band) for band in described["bands"]], [Column(*c) for c in described["columns"]]
        described |= {"bands": bands, "columns": columns}
        return cls(**described)

    def as_json(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__} | {
            "columns": [list(column) for column in self.columns]
        }

    @cached_property
    def band_of(self) -> np.ndarray:
        return np.array([column.band for column in self.columns], int)

    @cached_property
    def places(self) -> dict[tuple[float, float], dict[tuple[str, float, float], int]]:
        """By a band's edges: the number of each of its columns, by radio and segment."""
        places: dict = defaultdict(dict)
        band_edges = edges(self.bands)
        for number, (radio, band, low_hz, high_hz) in enumerate(self.columns):
            places[band_edges[band]][radio, round(low_hz, 2), round(high_hz, 2)] = number
        return dict(places)

    def receiver(self, radio: str) -> object:
        """All that a radio's levels depend on."""
        settings = {key: value for key, value in self.radios.get(radio, {}).items() if key not in _NO_EFFECT_ON_LEVELS}
        return settings, self.recording and self.recording["digest"]

    def continues(self, other: "Series") -> bool:
        """Whether runs of both can add to the same rows."""
        same_layout = (self.fields, edges(self.bands), self.places) == (other.fields, edges(other.bands), other.places)
        same_receivers = all(self.receiver(radio) == other.receiver(radio) for radio in self.radios)
        return same_layout and same_receivers and self.simulated == other.simulated

    def covering(self, bands: Sequence[Band]) -> "Series":
        """The same radios on these bands. One that they did not sense gets a column of no radio."""
        columns = [
            Column(radio, number, low_hz, high_hz)
            for number, key in enumerate(edges(bands))
            for radio, low_hz, high_hz in self.places.get(key, [("", *key)])
        ]
        return replace(self, bands=bands, fields=FIELDS, columns=sorted(columns))

    def by_band(self, totals: Totals) -> Totals:
        """Each band's busiest column, with the users and levels of all its first radio's segments added up."""
        by_band = busiest_by_band(totals, self.band_of, len(self.bands))
        radios = np.array([column.radio for column in self.columns])
        for band in np.flatnonzero(np.bincount(self.band_of) > 1).tolist():
            own = (self.band_of == band) & (radios == radios[self.band_of == band][0])
            # The users of different segments add up, as in `sensing/occupancy.py`.
            starts = ratio((totals.busy_s - totals.continued_s)[own], (totals.known_s - totals.continued_s)[own], 0.0)
            share = max(1 - np.prod(1 - starts), by_band.busy_s[band] / max(by_band.known_s[band], 1e-9))
            by_band.busy_s[band], by_band.continued_s[band] = share * by_band.known_s[band], 0
            by_band.busy_samples[band] = share * (by_band.samples - by_band.unknown_samples)[band]
            looks = totals.level_looks[own]
            by_band.level_looks[band] = looks.min()
            for whole, parts in ((by_band.power_db, totals.power_db), (by_band.noise_db, totals.noise_db)):
                whole[band] = looks.min() * 10 * np.log10(np.sum(10 ** (ratio(parts[own], looks, 0.0) / 10)))
        return by_band

    def by_radio(self, totals: Totals, windows: Totals) -> list[Evidence]:
        radios = np.array([column.radio for column in self.columns])
        low_hz, high_hz = np.array([column[2:] for column in self.columns]).T
        evidence = []
        for radio in dict.fromkeys(radios.tolist()):
            own = radios == radio
            segments = Segments(self.band_of[own], low_hz[own], high_hz[own])
            evidence.append(Evidence(radio, segments, Totals(totals.values[:, own]), Totals(windows.values[..., own])))
        return evidence


class Placement:
    """Carries the values of a stored series into the columns of a wanted one.

    A band that was sensed by the same radios in the same segments goes column by column. Otherwise the whole band's
    totals go to each segment, as one signal that spans them all. Levels come along only from the same radio at the
    same gain, unless `any_levels`.
    """

    def __init__(self, stored: Series, wanted: Series, any_levels: bool = False) -> None:
        self._stored, self._columns = stored, len(wanted.columns)
        same_levels = {radio: stored.receiver(radio) == wanted.receiver(radio) for radio in stored.radios}
        wanted_edges, by_band = edges(wanted.bands), defaultdict(dict)  # type: ignore[var-annotated]
        for number, (radio, band, low_hz, high_hz) in enumerate(wanted.columns):
            by_band[band][radio, round(low_hz, 2), round(high_hz, 2)] = number
        self._continued: list[int] = []  # the columns that repeat the one below
        # (to, from, whether levels come along). A `from` past the stored columns means a band's busiest column.
        moves = []
        for band, ours in by_band.items():
            if not (theirs := stored.places.get(wanted_edges[band])):
                continue
            if theirs.keys() <= ours.keys():
                moves += [(ours[key], k, any_levels or same_levels.get(key[0], True)) for key, k in theirs.items()]
            else:
                busiest = len(stored.columns) + stored.columns[min(theirs.values())].band
                first_radio = next(iter(ours))[0]
                segments = [number for key, number in ours.items() if key[0] == first_radio]
                moves += [(number, busiest, any_levels and number == segments[0]) for number in segments]
                self._continued += segments[1:]
        self._to, self._from, self._with_levels = np.array(moves, int).reshape(-1, 3).T

    def __bool__(self) -> bool:
        return len(self._to) > 0

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(stored fields, stored columns) to (fields, wanted columns). Fields that are absent are zero."""
        if self._stored.fields != FIELDS:
            by_name = version1.upgrade_sums(dict(zip(self._stored.fields, values, strict=True)))
            values = np.array([by_name.get(name, np.zeros(values.shape[1])) for name in FIELDS])
        if self._from.max() >= values.shape[1]:
            values = np.hstack([values, self._stored.by_band(Totals(values)).values])
        placed = np.zeros((len(FIELDS), self._columns))
        placed[:, self._to] = values[:, self._from]
        Totals(placed).continued_s[self._continued] = Totals(placed).busy_s[self._continued]
        placed[LEVEL_ROWS, self._to] *= self._with_levels
        return placed
