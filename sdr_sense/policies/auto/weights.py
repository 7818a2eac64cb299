"""How far each model is trusted for each band: by how well it has predicted that band, and all the others."""

import numpy as np

from sdr_sense.policies.auto.axes import Bands, column
from sdr_sense.policies.auto.models import EPOCH, EVERY_MODEL, MODEL_PRIOR

_LEARNING_RATE = 0.7  # below 1, since no model is exactly right
_KEPT = 0.9999**EPOCH  # of the pooled evidence
_FLOOR = -10.0  # of the evidence against a model, so that it can come back
_UNLIKE_THE_REST = 0.05 * MODEL_PRIOR  # the odds that the other bands say nothing about this one


class ModelWeights:
    """Evidence is a log-likelihood, relative to the best model's."""

    def __init__(self, runs: int, bands: int) -> None:
        self.weights = np.tile(MODEL_PRIOR, (runs * bands, 1))  # (bands, models); each row sums to 1
        self.recent = np.zeros_like(self.weights)  # the evidence of this epoch
        self.own = np.zeros_like(self.weights)
        self.pooled = np.zeros_like(self.weights[:runs])

    def score(self, seen: Bands, log_likelihood: np.ndarray) -> None:
        evidence = _LEARNING_RATE * log_likelihood
        self.recent[seen] += evidence
        self.weights[seen] = _normalised(self.weights[seen] * np.exp(evidence) + 1e-15)  # never a denormal number

    def pass_epoch(self) -> None:
        """Pool the evidence, so that a band seldom seen is taken to behave like the rest of its run."""
        runs, models = self.pooled.shape
        self.own = _relative(self.own + self.recent)
        self.pooled = _relative(_KEPT * self.pooled + self.recent.reshape(runs, -1, models).sum(axis=1))
        self.recent.fill(0)
        prior = _normalised(MODEL_PRIOR * np.exp(self.pooled)) + _UNLIKE_THE_REST
        self.weights = _normalised(np.exp(self.own) * prior.repeat(len(self.own) // runs, axis=0))


def _relative(evidence: np.ndarray) -> np.ndarray:
    return np.maximum(evidence - evidence.max(axis=1, keepdims=True), _FLOOR)


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / column(weights.dot(EVERY_MODEL))
