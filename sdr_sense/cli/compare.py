"""`sdr-sense compare`: its options."""

from typing import Annotated

import typer

from sdr_sense.cli import options
from sdr_sense.cli.options import option


def compare(
    experiment: Annotated[
        str,
        typer.Argument(
            metavar="EXPERIMENT",
            help="paper, advice, beacons, a YAML experiment, a recording, a log, a scene or sim[:SCENE].",
        ),
    ],
    policy: Annotated[
        list[str] | None,
        option(value="NAME[:KEY=VALUE,...]", help="Try this policy, or your own FILE.py:CLASS; repeatable."),
    ] = None,
    scenario: Annotated[list[str] | None, option(value="NAME", help="Only this scenario; repeatable.")] = None,
    runs: Annotated[str | None, option(value="N", help="How many runs to average.")] = None,
    slots: Annotated[str | None, option(value="N", help="How many slots a run of a scenario has.")] = None,
    seed: options.Seed = None,
    output: Annotated[str | None, option("-o", "--output", value="DIR", help="Gets results.csv and figures.")] = None,
    overwrite: options.Overwrite = False,
    workers: Annotated[str | None, option(value="N", help="Processes to use; one a core by default.")] = None,
    dask: Annotated[str | None, option(value="ADDRESS", help="Use this Dask scheduler's workers instead.")] = None,
    band: options.Bands = None,
    plan: options.Plan = None,
    width: options.Width = None,
    span: Annotated[str | None, option(value="HZ", help="The width that one look shows; one band by default.")] = None,
    duration: options.Duration = None,
    dwell: Annotated[str | None, option(value="TIME", help="The length of a look, like 4ms.")] = None,
    floor: Annotated[str | None, option(value="DB", help="The noise floor in dBFS/Hz, if you know it.")] = None,
    center: options.Center = None,
    format: options.Format = None,
    sample_rate: options.SampleRate = None,
) -> None:
    """Score policies against each other."""
    given = {key: value for key, value in locals().items() if value}
    from sdr_sense.cli.comparison import run_comparison

    run_comparison(given)
