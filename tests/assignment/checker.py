"""A brute-force check of a set, which shares nothing with the solver."""

from itertools import combinations, permutations
from typing import NamedTuple


class Member(NamedTuple):
    hz: float
    spacing: float = 350e3
    imd2: float = 100e3
    imd3: float = 50e3
    fixed: bool = False


def clashes(members):
    """Every fault in which a frequency that was picked takes part."""
    found = [(a, b) for a, b in permutations(members, 2) if abs(a.hz - b.hz) < a.spacing]
    for number, victim in enumerate(members):
        others = members[:number] + members[number + 1 :]
        if victim.imd2:
            found += [
                (victim, a, b) for a, b in permutations(others, 2) if abs(2 * a.hz - b.hz - victim.hz) < victim.imd2
            ]
        for a, b in combinations(others, 2) if victim.imd3 else ():
            thirds = (c for c in members if c is not a and c is not b)
            found += [(victim, a, b, c) for c in thirds if abs(a.hz + b.hz - c.hz - victim.hz) < victim.imd3]
    return [clash for clash in found if not all(member.fixed for member in clash)]


def video_rating(mhz):
    """IMD Tabler's, without its rounding."""
    nearest = (min(abs(2 * a - b - c) for c in mhz) for a, b in permutations(mhz, 2))
    return 100 - sum((35 - d) ** 2 for d in nearest if d < 35) / 5 / len(mhz)


def spaced_sets(mhz, count, spacing):
    """Every set of `count` from these rising frequencies."""
    if not count:
        yield ()
        return
    for first in mhz:
        for rest in spaced_sets([other for other in mhz if other >= first + spacing], count - 1, spacing):
            yield (first, *rest)
