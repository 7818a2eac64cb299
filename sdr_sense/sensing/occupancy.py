"""Occupancy that is true although the looks are adaptive.

A policy lingers on a band while it is idle, so counting its looks flatters the band. Occupancy comes instead from
timed looks, whose moments do not depend on what the band is doing. Each stands for the time since the one before.
"""

import math
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

_Z = 1.96


@dataclass
class Totals:
    """Sums by band, each (bands,). They add and subtract, so any stretch of time has totals of its own."""

    looks: np.ndarray
    busy_looks: np.ndarray
    unknown_looks: np.ndarray
    idle_rate_bps: np.ndarray  # summed over the idle looks
    power_db: np.ndarray  # summed over the idle and busy looks
    noise_db: np.ndarray
    known_s: np.ndarray  # the time that idle and busy timed looks stand for
    busy_s: np.ndarray
    airtime_s: np.ndarray
    unknown_s: np.ndarray
    grain_s2: np.ndarray  # each timed look's time, times the time that one independent look stands for
    timed_looks: np.ndarray  # idle and busy timed looks, those close together counted as one
    timed_busy: np.ndarray
    block_ww: np.ndarray  # over blocks of length w and occupancy x: w²,
    block_wwx: np.ndarray  # w² x,
    block_wwxx: np.ndarray  # w² x²,
    block_wwdd: np.ndarray  # and w² (x - the x of the block before)²

    @classmethod
    def zeros(cls, bands: int) -> Self:
        return cls(*np.zeros((len(fields(cls)), bands)))

    def stacked(self) -> np.ndarray:
        """A copy, (fields, bands). `Totals(*stacked)` is the way back."""
        return np.array([getattr(self, field.name) for field in fields(self)])


class Estimate(NamedTuple):
    """By band; NaN where no timed look has given idle or busy."""

    occupancy: np.ndarray
    low: np.ndarray  # the 95% interval
    high: np.ndarray
    likeliest: np.ndarray  # the occupancy to rank by
    looks: np.ndarray  # how many timed looks of equal weight the evidence amounts to
    worth: np.ndarray  # how many independent ones: fewer, if bursts outlast the time between looks
    gap_s: np.ndarray  # the time between those timed looks
    spell_s: np.ndarray  # the time that bursts add to each independent look: about twice their length


def ratio(top: np.ndarray, bottom: np.ndarray, otherwise: float = math.nan) -> np.ndarray:
    return np.divide(top, bottom, out=np.full(np.shape(top), otherwise), where=bottom > 0)


def wilson(share: np.ndarray, looks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's 95% interval for a share seen in so many independent looks."""
    middle = looks * share + _Z**2 / 2
    half = _Z * np.sqrt(looks * share * (1 - share) + _Z**2 / 4)
    return np.clip((middle - half) / (looks + _Z**2), 0, share), np.clip((middle + half) / (looks + _Z**2), share, 1)


def _burstiness(totals: Totals, looks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The correlation between neighbouring blocks, and what a look is worth beside an independent one."""
    share = ratio(totals.block_wwx, totals.block_ww, 0.0).clip(0, 1)  # of the blocks that are complete
    scatter = totals.block_wwxx - share**2 * totals.block_ww
    scatter[~(scatter > 1e-9 * totals.block_ww)] = 0
    correlation = (1 - ratio(totals.block_wwdd, 2 * scatter, 1.0)).clip(0, 0.999)
    variance = ratio(scatter * (1 + correlation) / (1 - correlation), totals.known_s**2, 0.0)
    return correlation, np.minimum(ratio(share * (1 - share), variance * looks, 1.0), 1.0)


def estimate(totals: Totals) -> Estimate:
    share = ratio(totals.busy_s, totals.known_s).clip(0, 1)
    looks = np.maximum(ratio(totals.known_s**2, totals.grain_s2, 0.0), totals.known_s > 0)
    correlation, useful = _burstiness(totals, looks)
    low, high = wilson(share, np.maximum(looks * useful, 1))

    # If a band shows no memory, when a look was made does not matter, and equal weights make more of uneven looks.
    # A change can go unnoticed, though, so they only break near ties: they move the figure by at most its own noise.
    memoryless = (1.5 - correlation / 0.2).clip(0, 1)
    spare_looks = np.maximum(totals.timed_looks - looks, 0)
    variance = share * (1 - share) + 1 / (looks + 1)
    leeway = 1.25 * np.sqrt(ratio(variance * spare_looks, looks * totals.timed_looks, 0.0))
    pooled = ratio(totals.timed_busy, totals.timed_looks, 0.0).clip(share - leeway, share + leeway)
    likeliest = (share + memoryless * (pooled - share)).clip(low, high)
    looks = looks + memoryless * spare_looks
    worth = np.maximum(looks * useful, looks > 0)
    gap_s, spell_s = ratio(totals.known_s, looks, 0.0), ratio(totals.known_s * (1 - useful), worth, 0.0)
    return Estimate(share, low, high, likeliest, looks, worth, gap_s, spell_s)
