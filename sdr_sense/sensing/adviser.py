"""Keeps a running sensor's answer: it gathers the evidence, calls `advise`, and describes the result.

The evidence is the ledger's, together with the outages that the alarms have found and the daily patterns from a
history. Nothing else changes the answer, so every output names the same band at the same moment.
Bands are given by number, and times are in seconds from the start of the run.
"""

from collections.abc import Sequence

import numpy as np

from sdr_sense.detection import VERDICT_OF
from sdr_sense.sensing.advice import PreviousAnswer, advise
from sdr_sense.sensing.alarms import Alarms
from sdr_sense.sensing.changes import PROOF_S
from sdr_sense.sensing.ledger import Evidence, Ledger
from sdr_sense.sensing.patterns import Pattern, recurring
from sdr_sense.sensing.priorities import Priorities
from sdr_sense.sensing.ranking import NOT_SEEN, Ranker
from sdr_sense.sensing.records import IDLE
from sdr_sense.sensing.status import Advice, BandStatus, describe

_FIRST_ADVICE_S = 2.0  # the first advice waits at most this long for bands that have not been seen
_FRESH_S = 3.0  # a verdict this recent describes the present
_MOST_SUSPECTS = 2  # bands that get extra looks because they are close to an alarm


class Adviser:
    def __init__(self, ledger: Ledger, alarms: Alarms, ranker: Ranker) -> None:
        self._ledger = ledger
        self._alarms = alarms
        self._ranker = ranker
        self._names = [band.name for band in ranker.bands]
        self.expect_patterns(())
        self.resume(None, "")

    def expect_patterns(self, patterns: Sequence[Pattern]) -> None:
        self.patterns = tuple(patterns)
        self._recurring = recurring(patterns, self._names)

    def resume(self, advised: str | None, reason: str) -> None:
        previous = self._names.index(advised) if advised in self._names else None
        self.answer = advise(self._evidence(), self._ranker, PreviousAnswer(previous, reason))

    def can_give_first_advice(self, t_s: float) -> bool:
        """True once the last of the bands that the first advice was waiting for has been seen."""
        if self.answer.best is not None or t_s >= _FIRST_ADVICE_S:
            return False
        return bool(np.isfinite(self._ledger.seen_s).all() and self.answer.ranking.left_out[NOT_SEEN].any())

    def update(self, last: bool) -> None:
        """Work out the answer anew. The `last` one of a run does not wait for bands that have not been seen."""
        before = self.answer
        answer = advise(self._evidence(), self._ranker, before, self._alarms.maybe_jammed(before.best))
        may_wait = before.best is None and not last and self._ledger.accounts[0].clock_s < _FIRST_ADVICE_S
        self.answer = answer.withheld() if may_wait and answer.ranking.left_out[NOT_SEEN].any() else answer

    def priorities(self, own: list[int]) -> Priorities:
        """For the scheduler. `own` are the user's bands."""
        estimate = self.answer.estimate
        # A new jam rests on few looks. Without more, it would be forgotten as the ledger's checkpoints thin out.
        newly_jammed = np.flatnonzero((estimate.change > 0) & (estimate.regime_s < PROOF_S))
        for_best = Priorities.for_best_band(self.answer, own + newly_jammed.tolist())
        return for_best._replace(own=own, suspects=self._alarms.suspects(_MOST_SUSPECTS))

    def describe(self, now_s: float, has_radio: bool) -> tuple[tuple[BandStatus, ...], Advice]:
        """Each band's figures, and the advice. `has_radio` is False while all radios are lost."""
        ledger, account = self._ledger, self._ledger.accounts[0]
        ages_s = now_s - ledger.seen_s
        bands, advice = describe(self.answer, self._ranker, ledger.cause, ages_s, self.patterns)
        fresh = ages_s <= max(_FRESH_S, 2 * account.mean_gap_s)
        idle_now = np.flatnonzero(fresh & (VERDICT_OF[ledger.cause] == IDLE) & ~self._ranker.watch_only)
        free_now = self.name_of(self.answer.freest(idle_now, self._ranker.goal))
        # An answer is not sure if no radio checks it any more, or if this run has had no time to find a jam.
        checked = bool(np.any(fresh) and has_radio and account.clock_s >= PROOF_S)
        return bands, advice._replace(sure=advice.sure and checked, free_now=free_now)

    def name_of(self, band: int | None) -> str | None:
        return None if band is None else self._names[band]

    def _evidence(self) -> list[Evidence]:
        outages = self._alarms.by_band()
        return [
            evidence._replace(
                outage_s=cusums.outage_s(),
                outages=outages[evidence.segments.band],
                recurring=self._recurring[evidence.segments.band],
            )
            for evidence, cusums in zip(self._ledger.evidence(), self._alarms.cusums, strict=True)
        ]
