"""`sdr-sense record`: its options."""

from typing import Annotated

import typer

from sdr_sense.cli import options
from sdr_sense.cli.options import option


def record(
    radio: Annotated[str, typer.Argument(metavar="SOURCE", help="A radio, named as for `run`, or sim[:SCENE].")],
    file: Annotated[str, typer.Argument(metavar="FILE", help="FILE.sigmf-meta and FILE.sigmf-data are written.")],
    center: Annotated[str | None, option("--center", value="HZ", help="Stay on this one frequency.")] = None,
    band: options.Bands = None,
    plan: options.Plan = None,
    width: options.Width = None,
    duration: options.Duration = None,
    gain: options.Gain = None,
    ppm: options.Ppm = None,
    sample_rate: options.SampleRate = None,
    bias_tee: options.BiasTee = False,
    amp: options.Amp = False,
    antenna: options.Antenna = None,
    direct_sampling: options.DirectSampling = False,
    shift: options.Shift = None,
    seed: options.Seed = None,
    overwrite: options.Overwrite = False,
) -> None:
    """Record IQ as SigMF.

    It stays at --center, or goes round the tunings that cover -f or --plan, until -e or Ctrl-C.
    """
    given = dict(locals())
    from sdr_sense.cli.recorder import run_recorder
    from sdr_sense.cli.settings import Settings

    run_recorder(radio, file, Settings.gather(given))
