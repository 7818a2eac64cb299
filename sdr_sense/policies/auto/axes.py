"""How arrays are laid out: the bands of all runs along the first axis, then models, then levels.

A live radio has one run and often sees one band. Its time goes on numpy's cost per call, which is several times
less for a plain number than for an array of one. So an axis of one band, or one run, is dropped where it can be.
"""

import numpy as np

Bands = int | slice | np.ndarray  # an index into the first axis


def positions(seen: np.ndarray) -> Bands:
    """Where the bands that `seen`, (runs, bands), marks lie on the first axis."""
    found = seen.ravel().nonzero()[0]
    return found.item() if len(found) == 1 else found


def column(values: np.ndarray) -> np.ndarray:
    """`values`, ready to broadcast along one more axis."""
    return values[..., np.newaxis] if values.ndim else values


def blend(weights: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The rows of each band's `table`, (bands, models, levels), summed by its `weights`, (bands, models)."""
    return (weights[:, np.newaxis] @ table)[:, 0] if weights.ndim > 1 else weights.dot(table)


def best_of_run(values: np.ndarray) -> np.ndarray:
    """The largest of (runs, bands), as (runs, 1) or as a number."""
    return values.max(axis=1, keepdims=True) if len(values) > 1 else values[0, values.argmax()]
