"""The lab: scores policies in reward worlds, races to good advice, hunts for bursts, and on real air."""

from sdr_sense.lab.experiment import Comparison, Experiment, Result, compare, evaluate, load_experiment
from sdr_sense.lab.hunts import Hunt, HuntResult, Hunts
from sdr_sense.lab.races import Race, RaceResult, Races
from sdr_sense.lab.workers import dask_workers, local_workers
from sdr_sense.lab.worlds import Scenario

__all__ = [
    "Comparison",
    "Experiment",
    "Hunt",
    "HuntResult",
    "Hunts",
    "Race",
    "RaceResult",
    "Races",
    "Result",
    "Scenario",
    "compare",
    "dask_workers",
    "evaluate",
    "load_experiment",
    "local_workers",
]
