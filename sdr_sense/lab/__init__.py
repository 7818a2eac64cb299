"""The lab: scores policies in made-up reward worlds, and on recorded spectrum."""

from sdr_sense.lab.experiment import Experiment, Result, compare, evaluate, load_experiment
from sdr_sense.lab.worlds import Scenario

__all__ = ["Experiment", "Result", "Scenario", "compare", "evaluate", "load_experiment"]
