"""Options that several verbs share. Values stay text here; `Settings` reads them, from here or from YAML alike."""

from typing import Annotated, Any

import typer


def option(*flags: str, value: str | None = None, help: str) -> Any:
    return typer.Option(*flags, metavar=value, help=help, show_default=False)


Bands = Annotated[
    list[str] | None,
    option("-f", "--band", value="[NAME=]LOW:HIGH[:STEP]", help="A band, or a grid of them, like 902M:928M:250k."),
]
Plan = Annotated[
    list[str] | None,
    option("--plan", value="NAME|FILE", help="A band plan that `sdr-sense plans` lists, or a channel list of yours."),
]
Width = Annotated[str | None, option("--width", value="HZ", help="Of a plan's channels, where its file gives none.")]
Duration = Annotated[str | None, option("-e", "--duration", value="TIME", help="Stop after this long: 90s, 5m, 2h.")]
Gain = Annotated[
    str | None,
    option("-g", "--gain", value="DB", help="Gain, or stages like LNA=16,VGA=20. By default, it suits the air."),
]
Ppm = Annotated[str | None, option("-p", "--ppm", value="PPM", help="The dongle's tuning error.")]
SampleRate = Annotated[str | None, option("-s", "--sample-rate", value="RATE", help="Samples a second, like 2.4M.")]
BiasTee = Annotated[bool, option("--bias-tee", help="Power the antenna port.")]
Amp = Annotated[bool, option("--amp", help="Switch on a HackRF's amplifier.")]
Antenna = Annotated[str | None, option("--antenna", value="NAME", help="The radio's input, if it has several.")]
DirectSampling = Annotated[bool, option("--direct-sampling", help="Hear shortwave on an RTL-SDR Blog V3.")]
Shift = Annotated[str | None, option("--shift", value="HZ", help="Of a converter: -125M for the usual upconverter.")]
Center = Annotated[str | None, option("--center", value="HZ", help="A recording's centre frequency.")]
Format = Annotated[str | None, option("--format", value="cu8|cs8|cs16|cf32", help="A recording's sample type.")]
Span = Annotated[str | None, option("--span", value="HZ", help="Replay as a receiver that sees this width at a time.")]
Seed = Annotated[str | None, option("--seed", value="N", help="Make the run repeatable.")]
Overwrite = Annotated[bool, option("--overwrite", help="Replace output files that exist.")]
