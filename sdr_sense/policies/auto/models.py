"""The ways in which a band may behave. `auto` entertains all of them at once.

A band has a level, its long-run mean reward, which lies on a grid. A model says how the level moves, and for how
long one look tells about the next.
"""

from typing import NamedTuple

import numpy as np

EPOCH = 8  # slots. What moves slowly is brought up to date once an epoch.


class Model(NamedTuple):
    hazard: float  # the chance in a slot that the level jumps to a new one
    drift: float = 0.0  # the standard deviation of the level's step in a slot, in radians of the grid
    persistence: float = 0.0  # the correlation from slot to slot of a user who comes and goes
    error: float = 0.0  # the chance that a verdict on such a user is wrong


MODELS = (
    *(Model(hazard) for hazard in (1e-5, 2e-4, 1.5e-3, 1e-2)),
    *(Model(5e-5, drift=drift) for drift in (0.005, 0.014)),
    *(Model(1e-4, persistence=persistence) for persistence in (0.6, 0.88, 0.98, 0.997)),
    *(Model(1e-4, persistence=persistence, error=0.08) for persistence in (0.93, 0.99)),
)
HAZARD, DRIFT, PERSISTENCE, ERROR = np.array(MODELS, np.float32).T.copy()
ON_OFF = np.sign(PERSISTENCE)  # 1 for the models of a user who comes and goes

MODEL_PRIOR = (HAZARD + DRIFT**2) ** -0.3 * (1 - 0.2 * ON_OFF)
MODEL_PRIOR /= MODEL_PRIOR.sum()

# Even steps in angle crowd the levels near 0 and 1, where a look tells neighbours apart best.
_STEP = np.pi / 32
LEVELS = (np.sin(np.arange(_STEP / 2, np.pi, _STEP) / 2) ** 2).astype(np.float32)
LEVEL_PRIOR = (LEVELS * (1 - LEVELS)) ** 0.35
LEVEL_PRIOR /= LEVEL_PRIOR.sum()

# `table.dot(EVERY_MODEL)` is a sum over the models, several times quicker than `sum` on so short an axis.
EVERY_MODEL, EVERY_LEVEL = np.ones_like(HAZARD), np.ones_like(LEVELS)


def _drift_matrix(drift: float) -> np.ndarray:
    """The chance of drifting from each level (row) to each (column) in an epoch. It leaves the prior as it is."""
    neighbours = np.eye(len(LEVELS), k=1) + np.eye(len(LEVELS), k=-1)
    moves = neighbours * np.sqrt(LEVEL_PRIOR / LEVEL_PRIOR[:, np.newaxis]) * (drift / _STEP) ** 2 / 2
    matrix = np.linalg.matrix_power(moves + np.diag(1 - moves.sum(axis=1)), EPOCH)
    return np.where(matrix > 1e-9, matrix, 0).astype(np.float32)  # smaller entries would breed slow denormal numbers


DRIFTS = {number: _drift_matrix(model.drift) for number, model in enumerate(MODELS) if model.drift}
JUMPS = np.outer(1 - (1 - HAZARD) ** EPOCH, EVERY_LEVEL)  # (models, levels): the chance of a jump in an epoch
