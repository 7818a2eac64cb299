"""The lab: scores policies in made-up reward worlds and, through `lab.recorded`, on real spectrum."""

from sdr_sense.lab.experiment import Comparison, Experiment, Result, compare, evaluate, load_experiment
from sdr_sense.lab.workers import dask_workers, local_workers
from sdr_sense.lab.worlds import Scenario

__all__ = [
    "Comparison",
    "Experiment",
    "Result",
    "Scenario",
    "compare",
    "dask_workers",
    "evaluate",
    "load_experiment",
    "local_workers",
]
