"""The `auto` policy, which has nothing to tune. docs/auto.md describes the method."""

from sdr_sense.policies.auto.policy import Auto

__all__ = ["Auto"]
