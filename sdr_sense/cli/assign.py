"""`sdr-sense assign`: its options."""

from pathlib import Path
from typing import Annotated

import typer

from sdr_sense.cli import options
from sdr_sense.cli.options import option

HEADINGS = {
    "count": "What you need",
    "profile": "The gear's figures",
    "duration": "How to sense",
    "gain": "The radio",
    "center": "Recordings",
    "output": "Outputs",
    "config": "Other",
}


def assign(
    source: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE]...",
            show_default=False,
            help="Nothing for the attached radio; or any source of `run`, such as a saved scan.",
        ),
    ] = None,
    count: Annotated[str | None, option("-n", "--count", value="N", help="How many frequencies or channels.")] = None,
    band: Annotated[list[str] | None, option("-f", "--band", value="LOW:HIGH", help="A range to pick from.")] = None,
    plan: options.Plan = None,
    gear: Annotated[str | None, option(value="FILE", help="Groups of gear, in YAML or CSV, in place of -n.")] = None,
    exclude: Annotated[list[str] | None, option(value="LOW:HIGH", help="Pick nothing in this range.")] = None,
    spares: Annotated[str | None, option(value="N", help="For each group; 2 by default, or 1 from a plan.")] = None,
    profile: Annotated[
        str | None, option(value="NAME", help="analogue (the default), digital or in-ear. They are no maker's figures.")
    ] = None,
    spacing: Annotated[str | None, option(value="HZ", help="From another carrier; 350k by default.")] = None,
    step: Annotated[str | None, option(value="HZ", help="The tuning grid; 25k by default.")] = None,
    imd2: Annotated[str | None, option(value="HZ", help="From any product 2a - b; 100k by default.")] = None,
    imd3: Annotated[str | None, option(value="HZ", help="From any product a + b - c; 50k by default.")] = None,
    guard: Annotated[str | None, option(value="HZ", help="From the edge of a station; 400k by default.")] = None,
    width: Annotated[str | None, option(value="HZ", help="Of a channel; 200k by default, or a plan's own.")] = None,
    strong: Annotated[
        str | None, option(value="DB", help="Count the products of carriers this far over the noise; 15 by default.")
    ] = None,
    duration: Annotated[
        str | None, option("-e", "--duration", value="TIME", help="Stop after this long, not when the set is sure.")
    ] = None,
    seed: options.Seed = None,
    floor: Annotated[str | None, option(value="DB", help="The noise floor in dBFS/Hz, if you know it.")] = None,
    squelch: Annotated[str | None, option(value="DB", help="Ignore signals less than this far over the noise.")] = None,
    gain: options.Gain = None,
    ppm: options.Ppm = None,
    sample_rate: options.SampleRate = None,
    bias_tee: options.BiasTee = False,
    amp: options.Amp = False,
    antenna: options.Antenna = None,
    direct_sampling: options.DirectSampling = False,
    shift: options.Shift = None,
    center: options.Center = None,
    format: options.Format = None,
    span: options.Span = None,
    timezone: Annotated[str | None, option(value="ZONE", help="Of a log's local times, like Europe/Berlin.")] = None,
    output: Annotated[
        list[str] | None,
        option("-F", "--output", value="OUTPUT", help="json[:PATH], csv[:PATH], html:PATH or http://HOST:PORT."),
    ] = None,
    overwrite: options.Overwrite = False,
    name: Annotated[str | None, option("--name", value="NAME", help="The venue or the show, for the sheet.")] = None,
    config: Annotated[str | None, option("-c", "--config", value="FILE", help="A YAML file of these options.")] = None,
) -> None:
    """Pick a set of compatible frequencies, clear of all that is on the air.

    SOURCE, -f, --plan, --exclude and -F can be repeated. The exit status is 3 if fewer fit. For example:

    \b
      sdr-sense assign -n 16 -f 470M:608M
      sdr-sense assign scan.csv --gear show.yaml -F html:sheet.html
      sdr-sense assign hackrf --plan fpv -n 6
    """
    given = dict(locals())
    from sdr_sense.cli.assigning import AssignSettings, assign_session

    path = Path(config) if config else None
    raise typer.Exit(assign_session(AssignSettings.gather(given, path), path))
