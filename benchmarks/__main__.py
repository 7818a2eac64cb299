"""Runs the topics named, or all of them: every module here that has a `main`."""

import pkgutil
import sys
from importlib import import_module

import benchmarks

for topic in sys.argv[1:] or [module.name for module in pkgutil.iter_modules(benchmarks.__path__)]:
    if not topic.startswith("_") and hasattr(module := import_module(f"benchmarks.{topic}"), "main"):
        print(f"\n## {topic}\n\n| Measure | Measured | Target | |\n|---|---|---|---|", flush=True)
        module.main()
