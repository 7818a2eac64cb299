"""The settings, each declared once: its flag, its key in a YAML file, its help, its type and the verbs that take it.

Most groups are passed whole to the code that uses them, as `settings.keywords(GROUP)`.
"""

# ruff: noqa: RUF009  # `option` returns a dataclass field

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sdr_sense.cli.options import Group, option
from sdr_sense.errors import InputError

if TYPE_CHECKING:
    from sdr_sense.cli import values

_SENSING = ("run", "scan", "assign")
_TUNING = (*_SENSING, "record", "calibrate")
_REPLAYING = (*_SENSING, "compare")


@dataclass(frozen=True)
class Selecting(Group):
    heading = "What to sense"

    source: values.Several = option(
        "[SOURCE]...",
        "Leave it out to use the attached radio. Otherwise give rtlsdr[:SERIAL], hackrf[:SERIAL], airspy, sdrplay, "
        "pluto or the like, soapy:ARGS, pyrtlsdr[:SERIAL], rtl_tcp://HOST:PORT, sim[:SCENE.yaml] for the simulator, "
        "a recording, a sweep log, or - for standard input.",
        _SENSING,
        repeats=True,
        is_argument=True,
    )
    band: values.Bands = option(
        "[NAME=]LOW:HIGH[:STEP]",
        "A band, like 868M:868.6M, or a row of equal bands, like 902M:928M:250k.",
        (*_TUNING, "compare"),
        short="-f",
        repeats=True,
        value_for={"scan": "LOW:HIGH", "assign": "LOW:HIGH"},
        scan="A range to scan, like 144M:174M. By default, all that SOURCE covers is scanned.",
        assign="A range to pick frequencies from, like 470M:608M.",
    )
    plan: values.Several = option(
        "NAME|FILE",
        "A band plan that `sdr-sense plans` lists, or your own file of channels.",
        (*_TUNING, "compare"),
        repeats=True,
        scan="Scan the channels of this band plan, and name the signals after them.",
    )
    width: values.Width | None = option(
        "HZ", "The width of a plan's channels, if its file gives none.", (*_TUNING, "compare", "plans")
    )
    exclude: values.Several = option(
        "LOW:HIGH",
        "Leave out the bands that touch this range.",
        _SENSING,
        repeats=True,
        scan="Ignore the signals in this range.",
        assign="Pick nothing in this range.",
    )


@dataclass(frozen=True)
class Advising(Group):
    """Keywords of `Sensor` that only `run` uses."""

    heading = "What counts as best"

    current: values.Several = option(
        "BAND", "The band that you use now. It is compared with the best, and watched closely.", ["run"], repeats=True
    )
    goal: values.Goal | None = option(
        "free|rate|busy|survey",
        "Find the freest band (the default), the one with the highest data rate, or the busiest; or watch all evenly.",
        ["run"],
    )
    link_snr: values.Decibels | None = option(
        "DB", "The signal-to-noise ratio of your link, for estimating data rates; 10 by default.", ["run"], unit="db"
    )


@dataclass(frozen=True)
class Sensing(Group):
    """Keywords of `Sensor`, `Scanner` and `Assigner`."""

    heading = "How to sense"

    duration: values.Duration | None = option(
        "TIME",
        "Stop after this long, like 90s, 5m or 2h.",
        (*_SENSING, "record", "compare"),
        short="-e",
        unit="s",
        assign="Listen for this long, like 90s. By default, it stops when it is sure of the set.",
    )
    slots: values.Count | None = option(
        "N", "Stop after N turns of the sensing loop. In one turn, each radio looks once at a group of bands.", ["run"]
    )
    policy: str | None = option(
        "NAME[:KEY=VALUE,...]",
        "The rule that decides where the radio looks next: contest (the default), nrbe, wrbe, sweep and others.",
        ["run", "scan"],
        scan="The rule that decides where the radio looks next: appointments (the default), sweep and others.",
    )
    seed: values.Seed | None = option(
        "N", "Fix the random choices, so that a simulation or a replay can be repeated.", (*_TUNING, "compare")
    )
    dwell: values.Dwell | None = option(
        "TIME", "How long the radio listens for one look, like 4ms.", ["run", "scan", "compare"], unit="s"
    )
    pfa: values.Probability | None = option(
        "P", "The share of looks at an empty band that may be called busy by mistake; 0.01 by default.", ["run"]
    )
    floor: values.Decibels | None = option("DB", "The noise floor in dBFS/Hz, if you know it.", _REPLAYING, unit="db")
    squelch: values.Decibels | None = option(
        "DB", "Ignore signals that are less than this far above the noise.", _SENSING, unit="db"
    )


@dataclass(frozen=True)
class Tuning(Group):
    """Keywords of `open_radio`."""

    heading = "The radio"

    gain: str | None = option(
        "DB",
        "The gain, or that of each stage, like LNA=16,VGA=20. By default, it is chosen to suit the signals.",
        (*_TUNING, "devices"),
        short="-g",
    )
    ppm: values.Ppm | None = option("PPM", "The dongle's frequency error, in parts per million.", _TUNING, short="-p")
    sample_rate: values.Width | None = option(
        "RATE", "Samples per second, like 2.4M.", (*_TUNING, "devices", "compare"), short="-s", unit="hz"
    )
    bias_tee: bool = option("", "Send power up the antenna cable, for an amplifier there.", _TUNING)
    amp: bool = option("", "Switch on a HackRF's amplifier.", _TUNING)
    antenna: str | None = option("NAME", "Which input to use, if the radio has several.", (*_TUNING, "devices"))
    direct_sampling: bool = option("", "Receive shortwave on an RTL-SDR Blog V3.", (*_TUNING, "devices"))
    shift: values.Shift | None = option(
        "HZ", "The offset of a frequency converter: -125M for the usual upconverter.", _TUNING, unit="hz"
    )


@dataclass(frozen=True)
class Replaying(Group):
    """Keywords of `open_radio`."""

    heading = "Recordings"

    center: values.Frequency | None = option(
        "HZ",
        "A recording's centre frequency, if the file does not say.",
        (*_REPLAYING, "record"),
        unit="hz",
        record="Stay on this one frequency.",
    )
    format: values.Word | None = option(
        "cu8|cs8|cs16|cf32", "A recording's sample type, if the file does not say.", _REPLAYING
    )
    span: values.Width | None = option(
        "HZ",
        "Replay as if the receiver saw only this width at a time.",
        _REPLAYING,
        unit="hz",
        compare="The width that a policy sees in one look; one band by default.",
    )
    timezone: str | None = option(
        "ZONE",
        "The time zone of local times, like Europe/Berlin; this machine's by default.",
        (*_SENSING, "report"),
    )


@dataclass(frozen=True)
class Writing(Group):
    heading = "Outputs"

    output: values.Several = option(
        "OUTPUT",
        "Where results go: table[:PATH] (every band), best (its name alone), json[:PATH], csv[:PATH], html:PATH, "
        "rtl_power[:PATH], wwb:PATH, sigmf:PATH, http://HOST:PORT, mqtt://HOST:PORT, notify:URL or exec:COMMAND.",
        (*_SENSING, "report"),
        short="-F",
        repeats=True,
        scan="Where results go: table[:PATH] (every signal), json[:PATH], csv[:PATH], html:PATH, rtl_power[:PATH], "
        "wwb:PATH, sigmf:PATH or http://HOST:PORT.",
        assign="Where results go: table[:PATH], json[:PATH], csv[:PATH], html:PATH or http://HOST:PORT.",
        report="Where results go: table[:PATH] (every band), best (its name alone), json[:PATH], csv[:PATH], "
        "html:PATH, or for one history rtl_power[:PATH]. With a broker, http://HOST:PORT, notify:URL and exec:COMMAND "
        "follow the sites live.",
    )
    overwrite: bool = option("", "Replace output files that already exist.", (*_SENSING, "record", "report", "compare"))
    level_offset: values.Decibels | None = option(
        "DB", "Add this to levels in dBFS to get dBm, in charts and for -F wwb.", ["run", "scan"]
    )
    name: str | None = option(
        "NAME",
        "This sensor's name; the host name by default.",
        _SENSING,
        scan="This site's name, which the page shows.",
        assign="The name of the venue or the show, which the sheet shows.",
    )
    history: values.File | None = option(
        "FILE",
        "Keep a history in this file, and carry on from it next time.",
        ["run", "scan"],
        scan="Keep the list of signals in this file, and mark those that are new.",
    )
    retention: values.Duration | None = option(
        "TIME",
        "Delete history that is older than this, like 90d.",
        ["run", "scan"],
        scan="Forget signals that have not been heard for this long, like 90d.",
    )


@dataclass(frozen=True)
class Settings(Selecting, Advising, Sensing, Tuning, Replaying, Writing):
    """Those of `run`. The other verbs' settings include them all, so that one file can serve several verbs."""

    @classmethod
    def gather(cls, options: Mapping[str, Any], config: str | Path | None = None) -> Self:
        settings = super().gather(options, config)
        if settings.retention and not settings.history:
            raise InputError("--retention limits a history; add --history FILE, or leave it out")
        return settings

    def radio_options(self) -> dict[str, Any]:
        return self.keywords(Tuning, Replaying) | {"seed": self.seed}


@dataclass(frozen=True)
class Clipping(Group):
    """Keywords of `Scanner`."""

    heading = "Clips"

    clips: str | None = option("DIR", "Save a SigMF recording of each transmission in this folder.", ["scan"])
    clip_length: values.Duration | None = option(
        "TIME", "The longest a clip may be; 2s by default.", ["scan"], unit="s"
    )
    clip_cap: values.Size | None = option(
        "SIZE", "Stop saving clips when the folder holds this much; 1GB by default.", ["scan"], unit="bytes"
    )


@dataclass(frozen=True)
class ScanSettings(Settings, Clipping):
    pass


@dataclass(frozen=True)
class Needing(Group):
    heading = "What you need"

    count: values.Frequencies | None = option("N", "How many frequencies or channels you need.", ["assign"], short="-n")
    gear: str | None = option("FILE", "A YAML or CSV file that lists your groups of gear, in place of -n.", ["assign"])
    spares: values.Spares | None = option(
        "N", "How many spares to find for each group; 2 by default, or 1 from a plan.", ["assign"]
    )
    profile: values.Profile | None = option(
        "NAME", "The kind of gear: analogue (the default), digital or in-ear. Its figures are generic.", ["assign"]
    )
    strong: values.Decibels | None = option(
        "DB", "Avoid the intermodulation of signals that are this far above the noise; 15 by default.", ["assign"]
    )


@dataclass(frozen=True)
class Spacing(Group):
    """The fields of `GearRules`."""

    heading = "The gear's figures"

    step: values.Step | None = option("HZ", "The gear's tuning step; 25k by default.", ["assign"])
    width: values.ChannelWidth | None = option(
        "HZ", "The width of one channel; 200k by default, or a plan's own.", ["assign"]
    )
    spacing: values.Distance | None = option(
        "HZ", "The least distance between two of your frequencies; 350k by default.", ["assign"]
    )
    imd2: values.Distance | None = option(
        "HZ", "The least distance from any intermodulation product 2a - b; 100k by default.", ["assign"]
    )
    imd3: values.Distance | None = option(
        "HZ", "The least distance from any intermodulation product a + b - c; 50k by default.", ["assign"]
    )
    guard: values.Distance | None = option(
        "HZ", "The least distance from the edge of a station; 400k by default.", ["assign"]
    )


@dataclass(frozen=True)
class AssignSettings(Needing, Spacing, Settings):
    pass


@dataclass(frozen=True)
class Comparing(Group):
    """Of `compare`, which reads no file of settings. Its --policy, --slots and --output are not those of `run`."""

    heading = "What to compare"

    policy: list[str] = option(
        "NAME[:KEY=VALUE,...]", "Try this policy, or your own as FILE.py:CLASS.", ["compare"], repeats=True
    )
    scenario: list[str] = option("NAME", "Run only this scenario of the experiment.", ["compare"], repeats=True)
    runs: values.Count | None = option("N", "How many runs to average.", ["compare"])
    slots: values.Count | None = option("N", "How many choices a policy makes in one run of a scenario.", ["compare"])
    output: values.File | None = option(
        "DIR", "Write results.csv and the plots to this folder.", ["compare"], short="-o"
    )
    workers: values.Workers | None = option(
        "N", "How many processes to use; one for each core by default.", ["compare"]
    )
    dask: str | None = option("ADDRESS", "Use the workers of this Dask scheduler instead.", ["compare"])
