"""A user's own policy: loading it by name, and running one that has nothing but `choose` and `update`."""

import inspect
import runpy
from ast import literal_eval
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

import numpy as np

from sdr_sense.errors import InputError, unknown_name
from sdr_sense.files import user_path
from sdr_sense.policies.base import Policy, check_choice

_COMMON = ("bands", "runs", "seed")


def load_factory(source: str, name: str) -> Callable:
    """The class or function `name` in a .py file or a module. This runs the file."""
    try:
        path = user_path(source)
        names = runpy.run_path(str(path)) if path.suffix == ".py" else vars(import_module(source))
    except Exception as error:
        raise InputError(f"cannot load the policy {source}:{name}: {type(error).__name__}: {error}") from error
    if not callable(names.get(name)):
        raise unknown_name(f"class in {source}", name, [key for key in names if isinstance(names[key], type)])
    return names[name]


def guess_type(text: str) -> Any:
    """A number, True or False if the text is one, and otherwise the text."""
    try:
        return literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def build_custom(
    factory: Callable, parameters: Mapping[str, Any], bands: int, runs: int = 1, seed: int | None = None
) -> Policy:
    """Call `factory` with as many of (bands, runs, seed) as it takes. With no `runs`, each run gets its own."""
    name = getattr(factory, "__name__", type(factory).__name__)
    common = {"bands": bands, "runs": runs, "seed": seed}
    takes = _common_arguments(inspect.signature(factory), parameters)

    def build(**changes: Any) -> Any:
        values = common | changes
        positional = [values[meaning] for meaning, key in takes.items() if key is None]
        named = {key: values[meaning] for meaning, key in takes.items() if key} | dict(parameters)
        try:
            policy = factory(*positional, **named)
        except Exception as error:
            raise InputError(f"cannot make the policy {name}: {type(error).__name__}: {error}") from error
        if not (hasattr(policy, "choose") and hasattr(policy, "update")):
            raise InputError(f"{name} is not a policy: it needs the methods choose() and update(reward, seen)")
        return policy

    if "runs" in takes or runs == 1:
        parts = [build()]
    else:
        parts = [build(seed=int(own)) for own in np.random.SeedSequence(seed).generate_state(runs)]
    return parts[0] if len(parts) == 1 and isinstance(parts[0], Policy) else Adapter(bands, runs, parts)


def _common_arguments(signature: inspect.Signature, given: Mapping[str, Any]) -> dict[str, str | None]:
    """Which of bands, runs and seed a factory takes, and the keyword for each; None means by position."""
    takes: dict[str, str | None] = {}
    for position, (name, parameter) in enumerate(signature.parameters.items()):
        if parameter.kind is parameter.VAR_POSITIONAL:
            return dict.fromkeys(_COMMON)
        meaning = next((word for word in _COMMON if name.endswith(word)), "bands" if position == 0 else None)
        if meaning and name not in given and parameter.kind is not parameter.VAR_KEYWORD:
            takes.setdefault(meaning, None if parameter.kind is parameter.POSITIONAL_ONLY else name)
    return takes


class Adapter(Policy):
    """Makes a `Policy` of objects that only have `choose` and `update`: one for all the runs, or one for each."""

    def __init__(self, bands: int, runs: int, parts: list[Any]) -> None:
        super().__init__(bands, runs)
        self.parts = parts
        self._rows = [slice(None)] if len(parts) == 1 else [slice(run, run + 1) for run in range(runs)]
        self.adaptive = getattr(parts[0], "adaptive", True)
        self._takes_mask = bool(inspect.signature(parts[0].choose).parameters)

    def choose(self, allowed: np.ndarray | None = None) -> np.ndarray:
        if not self._takes_mask and allowed is not None:
            name = type(self.parts[0]).__name__
            raise InputError(f"{name}.choose must take the mask `allowed` for several radios or a watch-only band")
        masks = [(None if allowed is None else allowed[rows],) if self._takes_mask else () for rows in self._rows]
        choices = [np.ravel(part.choose(*mask)) for part, mask in zip(self.parts, masks, strict=True)]
        return check_choice(np.concatenate(choices), self.shape)

    def learn(self, reward: np.ndarray, seen: np.ndarray) -> None:
        for part, rows in zip(self.parts, self._rows, strict=True):
            part.update(reward[rows], seen[rows])

    def state(self) -> dict[str, np.ndarray]:
        """Nothing: what such an object has learnt may lie anywhere."""
        return {}
