"""`sdr-sense record`. The work is in recorder.py."""

from typing import Annotated, Any

import typer

from sdr_sense.cli.settings import Settings


def record(
    radio: Annotated[str, typer.Argument(metavar="SOURCE", help="A radio, named as for `run`, or sim[:SCENE].")],
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="The recording is written as FILE.sigmf-meta and FILE.sigmf-data.")
    ],
    **given: Any,
) -> None:
    """Record the radio's IQ samples as a SigMF file.

    The radio stays at --center, or is tuned in turn to each part of -f or --plan. It stops after -e, or at Ctrl-C.
    """
    from sdr_sense.cli.recorder import run_recorder

    run_recorder(radio, file, Settings.gather(given))
