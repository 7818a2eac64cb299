"""One run of `assign`: its settings, and the sources and outputs that they name."""

import math
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from sdr_sense.assignment.gear import MAX_FREQUENCIES, Figures, profile_name
from sdr_sense.assignment.needs import Needs
from sdr_sense.assignment.request import STRONG_DB, make_needs
from sdr_sense.cli.session import drive, make_outputs, mention_unused, open_radios, serves_page
from sdr_sense.cli.settings import Decibels, Settings
from sdr_sense.outputs.assignment import SetTerminal, make_set_output
from sdr_sense.sensing.assigner import Assigner

TOO_FEW = 3  # the exit status
_ONLY_FOR_RUN = ("current", "goal", "history", "retention", "slots")


class AssignSettings(Settings, Figures):
    """Each key is the long name of an option of `assign` or of `run`, so that one file can serve both."""

    count: int | None = Field(default=None, gt=0, le=MAX_FREQUENCIES)
    gear: str | None = None
    spares: int | None = Field(default=None, ge=0, le=MAX_FREQUENCIES)
    profile: Annotated[str, BeforeValidator(profile_name)] | None = None
    strong: Decibels = STRONG_DB

    def needs(self) -> Needs:
        return make_needs(
            self.count,
            ranges=[text.rpartition("=")[2] for text in self.band],
            plans=self.plan,
            gear=self.gear,
            profile=self.profile,
            spares=self.spares,
            exclude=self.exclude,
            strong_db=self.strong,
            figures=self,
        )


def assign_session(settings: AssignSettings, config: Path | None) -> int:
    """Returns the exit status."""
    needs = settings.needs()
    mention_unused(settings, _ONLY_FOR_RUN)
    serves = serves_page(settings)
    with suppress(BrokenPipeError, KeyboardInterrupt), ExitStack() as stack:
        radios = open_radios(settings, stack)
        assigner = Assigner(
            radios,
            needs,
            duration_s=settings.duration or (math.inf if serves else None),
            policy=settings.policy,
            seed=settings.seed,
            dwell_s=settings.dwell,
            pfa=settings.pfa,
            floor_db=settings.floor,
            squelch_db=settings.squelch,
        )
        stack.enter_context(assigner)
        # A scene that someone is watching plays in real time.
        paced = serves and not settings.duration and not assigner.live and radios[0].tunable
        files = [config, settings.gear, settings.history]  # a history is `run`'s: not written here, and not replaced
        without_history = settings.model_copy(update={"history": None})
        drive(assigner, make_outputs(without_history, assigner, files, make_set_output, SetTerminal), paced)
        return 0 if assigner.assignment.complete else TOO_FEW
    return TOO_FEW  # cut short before there was a result
