"""Measurements behind the figures in docs/benchmarks.md. `python -m benchmarks [TOPIC...]` runs them."""
