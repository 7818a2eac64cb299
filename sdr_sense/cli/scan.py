"""`sdr-sense scan`: its options."""

from pathlib import Path
from typing import Annotated

import typer

from sdr_sense.cli import options
from sdr_sense.cli.options import option

HEADINGS = {
    "band": "What to scan",
    "duration": "How to sense",
    "gain": "The radio",
    "center": "Recordings",
    "output": "Outputs",
    "config": "Other",
}


def scan(
    source: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE]...",
            show_default=False,
            help="Nothing for the attached radio; or any source of `run`, such as a recording or a sweep log.",
        ),
    ] = None,
    band: Annotated[
        list[str] | None, option("-f", "--band", value="LOW:HIGH", help="A range; by default all that SOURCE covers.")
    ] = None,
    plan: Annotated[
        list[str] | None, option("--plan", value="NAME|FILE", help="Scan a plan's channels, and name signals by them.")
    ] = None,
    width: options.Width = None,
    exclude: Annotated[list[str] | None, option(value="LOW:HIGH", help="Ignore the signals in this range.")] = None,
    duration: options.Duration = None,
    policy: Annotated[
        str | None,
        option(value="NAME[:KEY=VALUE,...]", help="What picks the looks: appointments (the default), sweep..."),
    ] = None,
    seed: options.Seed = None,
    dwell: Annotated[str | None, option(value="TIME", help="The length of a look, like 4ms.")] = None,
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
        option(
            "-F",
            "--output",
            value="OUTPUT",
            help="json[:PATH], csv[:PATH], sigmf:PATH, html:PATH, rtl_power:PATH, wwb:PATH or http://HOST:PORT.",
        ),
    ] = None,
    overwrite: options.Overwrite = False,
    level_offset: Annotated[str | None, option(value="DB", help="What turns dBFS into dBm, for wwb.")] = None,
    clips: Annotated[str | None, option(value="DIR", help="Save a SigMF recording of each transmission here.")] = None,
    clip_length: Annotated[str | None, option(value="TIME", help="The longest clip; 2s by default.")] = None,
    clip_cap: Annotated[str | None, option(value="SIZE", help="Stop when DIR holds this much; 1GB by default.")] = None,
    history: Annotated[str | None, option(value="FILE", help="Keep the list here, and mark what is new.")] = None,
    retention: Annotated[
        str | None, option(value="TIME", help="Forget signals unheard for this long, like 90d.")
    ] = None,
    name: Annotated[str | None, option("--name", value="NAME", help="This site's name, for the page.")] = None,
    config: Annotated[str | None, option("-c", "--config", value="FILE", help="A YAML file of these options.")] = None,
) -> None:
    """List what is on the air, and when.

    SOURCE, -f, --plan, --exclude and -F can be repeated. For example:

    \b
      sdr-sense scan -f 144M:174M -e 5m
      sdr-sense scan -f 433M:435M --clips clips --history site.db
      sdr-sense scan g001_433.92M_250k.cu8 -F csv:signals.csv
    """
    given = dict(locals())
    from sdr_sense.cli.scanning import ScanSettings, scan_session

    path = Path(config) if config else None
    scan_session(ScanSettings.gather(given, path), path)
