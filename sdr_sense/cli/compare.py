"""`sdr-sense compare`. The work is in comparison.py."""

from typing import Annotated, Any

import typer


def compare(
    experiment: Annotated[
        str,
        typer.Argument(
            metavar="EXPERIMENT",
            help="A built-in experiment (paper, advice or beacons), your own in YAML, a recording, a sweep log, "
            "a scene or sim[:SCENE].",
        ),
    ],
    **given: Any,
) -> None:
    """Compare policies, the rules that decide where to look next.

    --policy and --scenario can be repeated. The options about bands, sensing and recordings are for comparing on a
    recording or a scene, since an experiment brings its own.
    """
    from sdr_sense.cli.comparison import run_comparison

    run_comparison({"experiment": experiment} | {name: value for name, value in given.items() if value})
