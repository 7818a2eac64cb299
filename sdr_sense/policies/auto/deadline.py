"""The guarantee that no band waits longer than `max_gap` slots: the oldest first, as late as is safe."""

import numpy as np


class Deadlines:
    """Bands that were seen together share a look, or thousands of them in a few tunings would always seem late."""

    def __init__(self, runs: int, bands: int, max_gap: int) -> None:
        self.max_gap = max_gap
        self.looks = np.ones((runs, bands))  # that each band is reckoned to need
        # They may not be seen together again. Allow for that, as far as a quarter of the gap goes.
        self.least_looks = min(1.0, max_gap / (4 * bands))

    def note(self, seen: np.ndarray) -> None:
        if self.least_looks < 1:
            together = np.maximum(seen.sum(axis=1, keepdims=True), 1)
            np.copyto(self.looks, np.maximum(1 / together, self.least_looks), where=seen)

    def enforce(self, chosen: np.ndarray, age: np.ndarray) -> np.ndarray:
        """`chosen`, but the oldest band in each run that has no slot to spare. Bands of age 0 are left out."""
        if age.flat[age.argmax()] + age.shape[1] <= self.max_gap:
            return chosen
        runs, queue = np.arange(len(age))[:, np.newaxis], np.argsort(-age, axis=1)
        queued_age = age[runs, queue]
        late = (self.looks[runs, queue].cumsum(axis=1) + queued_age > self.max_gap) & (queued_age > 0)
        return np.where(late.any(axis=1), queue[:, 0], chosen)
