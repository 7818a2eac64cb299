"""One run of `assign`."""

from contextlib import ExitStack, suppress
from dataclasses import replace

from sdr_sense.assignment.gear import GearRules
from sdr_sense.assignment.request import STRONG_DB, make_needs
from sdr_sense.cli.session import Session, drive, mention_unused
from sdr_sense.cli.settings import AssignSettings, Spacing
from sdr_sense.outputs import ASSIGN
from sdr_sense.outputs.assignment import SetTerminal
from sdr_sense.sensing.assigner import Assigner

TOO_FEW = 3  # the exit status
_ONLY_FOR_RUN = ("current", "goal", "history", "retention", "slots")


def assign_session(settings: AssignSettings, config: str | None) -> int:
    """Returns the exit status."""
    needs = make_needs(
        settings.count,
        ranges=[text.rpartition("=")[2] for text in settings.band],
        plans=settings.plan,
        gear=settings.gear,
        profile=settings.profile,
        spares=settings.spares,
        exclude=settings.exclude,
        strong_db=STRONG_DB if settings.strong is None else settings.strong,
        gear_rules=GearRules.model_construct(**settings.keywords(Spacing)),
    )
    mention_unused(settings, _ONLY_FOR_RUN)
    session = Session(replace(settings, slots=None), config)
    with suppress(BrokenPipeError, KeyboardInterrupt), ExitStack() as stack:
        assigner = stack.enter_context(Assigner(session.open_radios(stack), needs, **session.sensor_options()))
        outputs = session.outputs(assigner, ASSIGN, SetTerminal, inputs=[settings.gear], tells_systemd=False)
        drive(assigner, outputs, session.is_paced(assigner, terminal_counts=False))
        return 0 if assigner.assignment.complete else TOO_FEW
    return TOO_FEW  # cut short before there was a result
