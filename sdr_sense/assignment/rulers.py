"""Starting points from Golomb rulers, which pack a wide range far more tightly than any search from nothing.

No a + b - c falls on d exactly when no two pairs are the same distance apart, which is what makes a Golomb ruler.
Ruzsa's construction gives one with p - 1 marks for each prime p with a primitive root g:

    p i + (p - 1) g^i  mod p (p - 1),  for i = 1 ... p - 1

It stays one when it is rotated, or multiplied by a number that shares no factor with p (p - 1).
"""

import math
from collections.abc import Iterator

import numpy as np

from sdr_sense.assignment.problem import Distances

_MULTIPLIERS = 4  # tried for each ruler that is given
_LONGEST = 20_000  # in units; a range with more room than this needs no ruler


def _ruzsa(prime: int) -> np.ndarray:
    cycles = ([pow(root, i, prime) for i in range(1, prime)] for root in range(2, prime))
    powers = next(cycle for cycle in cycles if len(set(cycle)) == prime - 1)
    return (prime * np.arange(1, prime) + (prime - 1) * np.array(powers)) % (prime * (prime - 1))


def _without_clashes(marks_hz: np.ndarray, distances: Distances) -> np.ndarray:
    """A ruler knows nothing of the spacing or of 2a - b. Drop the mark that breaks those most, until none does."""
    marks = np.arange(len(marks_hz))
    low, high = np.triu_indices(len(marks), 1)
    near = marks_hz[high] - marks_hz[low] < distances.spacing_hz
    middle, pair = np.nonzero(np.abs(2 * marks_hz[:, None] - marks_hz[low] - marks_hz[high]) < distances.imd2_hz)
    clashes = np.hstack([[low[near], high[near], np.full(near.sum(), len(marks))], [low[pair], high[pair], middle]])
    while clashes.size:
        worst = np.bincount(clashes.ravel())[: len(marks_hz)].argmax()
        clashes, marks = clashes[:, (clashes != worst).all(axis=0)], marks[marks != worst]
    return marks


def rulers(centers_hz: np.ndarray, distances: Distances, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Sets of places in `centers_hz` that keep the distances among themselves. Endless, unless there are none."""
    if len(centers_hz) < 2 or not distances.imd3_hz:
        return
    offsets_hz = np.round(centers_hz - centers_hz[0]).astype(int)
    step_hz = max(int(np.gcd.reduce(offsets_hz)), 1)
    unit_hz = step_hz * math.ceil(distances.imd3_hz / step_hz)
    length = int(offsets_hz[-1] // unit_hz) + 1
    if length > _LONGEST:
        return
    on_ruler = np.flatnonzero(offsets_hz % unit_hz == 0)
    place_of = np.full(length, -1)
    place_of[offsets_hz[on_ruler] // unit_hz] = on_ruler
    # A ruler must be as long as the range, and the densest stretch of a longer one may beat the shortest.
    primes = [p for p in range(3, 200) if p * (p - 1) >= length and all(p % q for q in range(2, p))][:3]
    bases = {prime: _ruzsa(prime) for prime in primes}
    while True:
        prime = int(rng.choice(primes))
        modulus = prime * (prime - 1)
        places = np.pad(place_of, (0, modulus - length), constant_values=-1)
        multipliers = rng.choice(np.flatnonzero(np.gcd(np.arange(modulus), modulus) == 1), _MULTIPLIERS)
        marks = multipliers[:, None] * bases[prime] % modulus
        combs = np.zeros((_MULTIPLIERS, modulus))
        np.put_along_axis(combs, marks, 1, axis=1)
        # A circular correlation counts the marks that fall on candidates, for every rotation at once.
        usable = np.fft.irfft(np.fft.rfft(places >= 0) * np.fft.rfft(combs).conj(), modulus).round()
        best, rotation = divmod(int((usable + rng.random(usable.shape)).argmax()), modulus)
        found = places[(marks[best] + rotation) % modulus]
        found = np.sort(found[found >= 0])
        yield found[_without_clashes(centers_hz[found], distances)]
