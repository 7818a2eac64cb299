"""`sdr-sense plans`."""

import sys
from typing import Annotated

import typer

from sdr_sense.cli.verbs import own_option, use_utf8_on_stdout
from sdr_sense.errors import InputError


def plans(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", show_default=False, help="A built-in plan, or a file of channels.")
    ] = None,
    width: str | None = None,
    output: Annotated[
        str | None, own_option("-F", value="csv", help="Print the plan as CSV, to edit or to share.")
    ] = None,
) -> None:
    """List the band plans, or one plan's channels."""
    from sdr_sense.plans import load_plan, meshtastic_tables, plan_names
    from sdr_sense.plans.spreadsheet import write_csv_plan
    from sdr_sense.units import format_hz, format_mhz, format_range, parse_hz

    if output and (output.lower() != "csv" or not name):
        raise InputError("only one plan can be exported, as CSV: sdr-sense plans NAME -F csv > FILE")
    if name is None:
        rows = [["plan", "channels", "range", "regions", ""]]
        for known in plan_names():
            plan = load_plan(known)
            edges_hz = min(band.low_hz for band in plan.bands), max(band.high_hz for band in plan.bands)
            regions = " ".join(f"-{region}" for region in plan.regions) or plan.region
            rows.append([known, str(len(plan.bands)), format_range(*edges_hz), regions, plan.title])
        _print_table(rows)
        presets = ", ".join(meshtastic_tables()["presets"])
        print("\nAdd your region to a plan's name, as in wifi-2g-us, to keep only the channels allowed there.")
        print(f"A Meshtastic plan takes a preset, as in meshtastic-us-longslow: {presets}.")
        return
    plan = load_plan(name, None if width is None else parse_hz(width))
    if output:
        use_utf8_on_stdout()
        write_csv_plan(plan.bands, sys.stdout)
        return
    print(plan.title + (f" (from {plan.source})" if plan.source else ""), *filter(None, [plan.notice]), "", sep="\n")
    rows = [
        [band.name, format_mhz(band.center_hz), format_hz(band.width_hz), "Watch only. " * band.watch_only + band.note]
        for band in plan.bands
    ]
    _print_table([["channel", "MHz", "width", ""], *rows])


def _print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
