"""The bands that -f, --plan and --exclude select."""

import logging
from collections.abc import Sequence

from sdr_sense.bands import Band, distinct, parse_bands, parse_range
from sdr_sense.cli.settings import Settings
from sdr_sense.errors import InputError
from sdr_sense.radios import Radio
from sdr_sense.sensing.tunings import reachable

log = logging.getLogger(__name__)


class Selection:
    """Read before any radio is opened, so that a slip is reported at once."""

    def __init__(self, settings: Settings) -> None:
        self._named = [band for text in settings.band for band in parse_bands(text)]
        self._excluded = {text: parse_range(text) for text in settings.exclude}
        self._planned: list[Band] = []
        if settings.plan:
            from sdr_sense.plans import load_plan

            plans = [load_plan(name, settings.width) for name in settings.plan]
            self._planned = distinct([band for plan in plans for band in plan.bands])
            for notice in dict.fromkeys(plan.notice for plan in plans if plan.notice):
                log.info("%s", notice)

    @property
    def given(self) -> list[Band]:
        return self._planned + self._named

    def bands(self, radios: Sequence[Radio]) -> list[Band]:
        """Those given, less a plan's channels that are out of reach; or else the source's own."""
        planned = self._planned
        reach = reachable(planned, [range_hz for radio in radios for range_hz in radio.ranges_hz])
        if reach.any() and not reach.all():  # with none in reach, the sensor says why
            log.info("%d of the plan's %d channels are out of reach, and left out.", (~reach).sum(), len(planned))
            planned = [band for band, inside in zip(planned, reach, strict=True) if inside]
        bands = planned + self._named or radios[0].default_bands()
        for text, edges_hz in self._excluded.items():
            kept = [band for band in bands if not band.overlaps(*edges_hz)]
            if bands and not kept:
                raise InputError(f"--exclude {text} leaves no band to sense; narrow it")
            log.info("--exclude %s leaves out %d of %d bands.", text, len(bands) - len(kept), len(bands))
            bands = kept
        return bands
