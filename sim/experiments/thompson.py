"""An example of a policy of your own: discounted Thompson sampling. Arrays are (runs, bands)."""

import numpy as np


class Thompson:
    def __init__(self, bands, runs=1, seed=None, *, gamma=0.998):
        self.gamma, self.rng = gamma, np.random.default_rng(seed)
        self.idle, self.busy = np.zeros((2, runs, bands))

    def choose(self, allowed=None):
        draw = self.rng.beta(self.idle + 1, self.busy + 1)
        return (draw if allowed is None else np.where(allowed, draw, -1)).argmax(axis=1)

    def update(self, reward, seen):
        self.idle = self.gamma * self.idle + np.where(seen, reward, 0)
        self.busy = self.gamma * self.busy + np.where(seen, 1 - reward, 0)
