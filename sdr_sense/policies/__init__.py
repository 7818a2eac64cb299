"""Bandit policies. They count slots and bands, and never see hertz or seconds."""

from typing import Any

from sdr_sense.errors import unknown_name
from sdr_sense.policies.auto import Auto
from sdr_sense.policies.base import IndexPolicy, Policy, Sweep
from sdr_sense.policies.recency import NRBE

__all__ = ["DEFAULT_POLICY", "POLICIES", "IndexPolicy", "Policy", "make_policy"]

DEFAULT_POLICY = "nrbe"
POLICIES: dict[str, type[Policy]] = {"auto": Auto, "nrbe": NRBE, "sweep": Sweep}


def make_policy(
    name: str, bands: int, runs: int = 1, seed: int | None = None, *, tunings: int | None = None, **parameters: Any
) -> Policy:
    """Build a policy from its name. `tunings` is how many slots it takes to see every band, if fewer than `bands`."""
    if name not in POLICIES:
        raise unknown_name("policy", name, POLICIES)
    return POLICIES[name](bands, runs, seed, **parameters)
