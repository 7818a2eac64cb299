"""`sdr-sense run`: its options."""

from pathlib import Path
from typing import Annotated

import typer

from sdr_sense.cli import options
from sdr_sense.cli.options import option

HEADINGS = {
    "band": "What to sense",
    "policy": "How to sense",
    "gain": "The radio",
    "center": "Recordings",
    "output": "Outputs",
    "config": "Other",
}


def run(
    source: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE]...",
            show_default=False,
            help="Nothing for the attached radio; rtlsdr[:SERIAL], hackrf[:SERIAL], airspy, sdrplay, pluto and the "
            "like, soapy:ARGS, pyrtlsdr[:SERIAL], rtl_tcp://HOST:PORT, sim[:SCENE], a file, or - for standard input.",
        ),
    ] = None,
    band: options.Bands = None,
    plan: options.Plan = None,
    width: options.Width = None,
    exclude: Annotated[list[str] | None, option(value="LOW:HIGH", help="Leave out the bands in this range.")] = None,
    current: Annotated[
        list[str] | None, option(value="BAND", help="Your own band: compared, and watched closely.")
    ] = None,
    goal: Annotated[
        str | None,
        option(
            value="free|rate|busy|survey",
            help="Find the freest band (the default), the highest total rate or the activity, or cover all evenly.",
        ),
    ] = None,
    policy: Annotated[
        str | None,
        option(value="NAME[:KEY=VALUE,...]", help="What picks the looks: contest, nrbe, wrbe, sweep..."),
    ] = None,
    duration: options.Duration = None,
    slots: Annotated[str | None, option(value="N", help="Stop after this many slots.")] = None,
    seed: options.Seed = None,
    dwell: Annotated[str | None, option(value="TIME", help="The length of a look, like 4ms.")] = None,
    pfa: Annotated[str | None, option(value="P", help="The false-alarm rate; 0.01 by default.")] = None,
    link_snr: Annotated[str | None, option(value="DB", help="The SNR behind the rate; 10 by default.")] = None,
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
            help="json[:PATH], csv[:PATH], best, html:PATH, rtl_power:PATH, wwb:PATH, sigmf:PATH, mqtt://HOST:PORT, "
            "http://HOST:PORT, notify:URL or exec:COMMAND.",
        ),
    ] = None,
    overwrite: options.Overwrite = False,
    level_offset: Annotated[str | None, option(value="DB", help="What turns dBFS into dBm, for wwb.")] = None,
    name: Annotated[
        str | None, option("--name", value="NAME", help="This sensor's name; the host's by default.")
    ] = None,
    history: Annotated[str | None, option(value="FILE", help="Keep history here, and resume from it.")] = None,
    retention: Annotated[str | None, option(value="TIME", help="Delete history older than this, like 90d.")] = None,
    config: Annotated[str | None, option("-c", "--config", value="FILE", help="A YAML file of these options.")] = None,
) -> None:
    """Sense, learn, and name the best band.

    SOURCE, -f, --plan, --exclude, --current and -F can be repeated. For example:

    \b
      sdr-sense run --plan meshtastic-us -e 5m
      sdr-sense run sim -f 902M:928M:1M -e 5s -F best
      sdr-sense run g001_433.92M_250k.cu8 -F html:report.html
    """
    given = dict(locals())
    from sdr_sense.cli.session import run_session
    from sdr_sense.cli.settings import Settings

    path = Path(config) if config else None
    raise typer.Exit(run_session(Settings.gather(given, path), path))
