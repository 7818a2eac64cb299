"""Bandit policies. They count slots and bands, and never see hertz or seconds."""

import re
from collections.abc import Callable
from functools import partial
from numbers import Integral
from pkgutil import resolve_name
from typing import Any

from sdr_sense.errors import InputError, unknown_name
from sdr_sense.policies import custom
from sdr_sense.policies.base import IndexPolicy, Policy
from sdr_sense.policies.contest import Briefing
from sdr_sense.policies.parameters import check_parameters, parse_parameters

__all__ = ["POLICIES", "Briefing", "IndexPolicy", "Policy", "default_policy", "make_policy", "policy_factory"]

# Each name, and the module and class behind it.
_CLASSES = {
    "contest": "contest:Contest",
    "appointments": "appointments:Appointments",
    "auto": "auto:Auto",
    "nrbe": "recency:NRBE",
    "wrbe": "recency:WRBE",
    "rbe": "recency:RBE",
    "ucb": "ucb:UCB",
    "d-ucb": "ucb:DiscountedUCB",
    "sw-ucb": "ucb:SlidingWindowUCB",
    "exp3s": "randomised:Exp3S",
    "epsilon-greedy": "randomised:EpsilonGreedy",
    "glr-klucb": "restarting:GlrKlUCB",
    "sweep": "base:Sweep",
    "ucb-delta": "ucb:UCBDelta",
    "ucb1": "ucb:UCB1",
    "ucb1-tuned": "ucb:UCB1Tuned",
    "ucb-v": "ucb:UCBV",
    "mv-lcb": "risk:MeanVarianceLCB",
    "mv-ucb": "risk:MeanVarianceUCB",
    "phi-lcb": "risk:PhiLCB",
    "gra-ucb": "risk:GaussianRiskUCB",
    "ara-ucb": "risk:AsymptoticRiskUCB",
    "cvar-ucb": "risk:CVaRUCB",
    "ra-lcb": "risk:RiskAverseLCB",
}
POLICIES: dict[str, type[Policy]] = {name: resolve_name(f"{__name__}.{place}") for name, place in _CLASSES.items()}

_CUSTOM = re.compile(r"(?P<source>.+\.py|[\w.]+):(?P<name>[A-Za-z_]\w*)(:(?P<parameters>.*))?")


def default_policy(goal: str) -> str:
    """A survey wants even cover. Every other goal asks which band is best."""
    return "sweep:jitter=0.4" if goal == "survey" else "contest"


def policy_factory(policy: str | Callable, tunings: int, /, **parameters: Any) -> Callable[..., Policy]:
    """Check a policy's name and parameters once, and return a function of (bands, runs, seed) that builds it."""
    if callable(policy):
        return partial(custom.build_custom, policy, parameters)
    if not isinstance(policy, str):
        raise InputError(f"a policy is a name, a class or a function that makes one, not {policy!r:.60}")
    written, _, text = policy.strip().partition(":")
    name = written.strip().lower().replace("_", "-")
    if name in POLICIES:
        checked = check_parameters(name, POLICIES[name], parse_parameters(text) | parameters, tunings)
        return partial(POLICIES[name], **checked)
    if own := _CUSTOM.fullmatch(policy.strip()):
        typed = {key: custom.guess_type(value) for key, value in parse_parameters(own["parameters"] or "").items()}
        return policy_factory(custom.load_factory(own["source"], own["name"]), tunings, **typed | parameters)
    if written.endswith(".py"):
        raise InputError(f"name the policy's class too, as in {written}:MyPolicy")
    raise unknown_name("policy", written, POLICIES)


def make_policy(
    name: str | Callable,
    bands: int,
    runs: int = 1,
    seed: int | None = None,
    *,
    tunings: int | None = None,
    **parameters: Any,
) -> Policy:
    """Build a policy from `NAME[:KEY=VALUE,...]`, `FILE.py:CLASS`, `MODULE:CLASS`, or a class itself.

    `tunings` is how many slots it takes to see every band, if fewer than `bands`. Default gaps grow with it.
    """
    for label, count in (("bands", bands), ("runs", runs)):
        if not isinstance(count, Integral) or count < 1:
            raise InputError(f"{label} must be a whole number of at least 1, not {count!r:.60}")
    return policy_factory(name, tunings or bands, **parameters)(bands, runs, seed)
