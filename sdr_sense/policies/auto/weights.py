"""How far each model is trusted for each band: by how well it has predicted that band, and all the others."""

import numpy as np

from sdr_sense.policies.auto.models import EPOCH, MODEL_PRIOR, MODELS

_LEARNING_RATE = 0.5  # below 1, since no model is exactly right
_KEPT = 0.9999  # of the evidence: a band's own at each look, the pooled in each slot
_FLOOR = -10.0  # of the evidence against a model, so that it can come back


class ModelWeights:
    """Evidence is a log-likelihood, relative to the best model's."""

    def __init__(self, runs: int, bands: int) -> None:
        self.bands = bands
        self.own = np.zeros((len(MODELS), runs * bands), np.float32)
        self.pooled = np.zeros((len(MODELS), runs), np.float32)
        self.unpooled = np.zeros_like(self.own)  # gathered in this epoch
        self.prior = np.tile(MODEL_PRIOR, runs * bands)  # what a band starts from, given the pooled evidence
        self.weights = self.prior.copy()  # (models, bands); each column sums to 1

    def score(self, seen: np.ndarray, log_likelihood: np.ndarray) -> None:
        evidence = _LEARNING_RATE * log_likelihood
        self.unpooled[:, seen] += evidence
        self.own[:, seen] = own = _relative(_KEPT * self.own.take(seen, 1) + evidence)
        self.weights[:, seen] = _normalised(np.exp(own) * self.prior.take(seen, 1))

    def pass_epoch(self) -> None:
        """Pool the evidence, so that a band seldom seen is taken to behave like the rest."""
        gathered = self.unpooled.reshape(len(MODELS), -1, self.bands).sum(axis=2)
        self.unpooled.fill(0)
        self.pooled = _relative(_KEPT**EPOCH * self.pooled + gathered)
        self.prior = (_normalised(MODEL_PRIOR * np.exp(self.pooled)) + 0.05 * MODEL_PRIOR).repeat(self.bands, axis=1)
        self.weights = _normalised(np.exp(self.own) * self.prior)


def _relative(evidence: np.ndarray) -> np.ndarray:
    return np.maximum(evidence - evidence.max(axis=0), _FLOOR)


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(axis=0)
