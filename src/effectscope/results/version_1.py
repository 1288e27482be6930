"""Opens the pickles of effectscope 0.1.0, which name classes and hold their attributes.

Each names a class of `effectscope.results` before anything that has moved. So this
package is imported first, and `register` has run by the time an old name is looked up.
The result classes, `Region` and `Bootstrap` are still where those pickles look for
them. One that moves needs its old name registered here.
"""

import re
import sys
from collections.abc import Callable
from dataclasses import replace
from types import ModuleType
from typing import Any

from effectscope.curves import records
from effectscope.results import base
from effectscope.results.attributions import Attributions
from effectscope.results.comparison import Comparison
from effectscope.results.effects import Effects
from effectscope.results.provenance import Provenance, Sampling
from effectscope.results.stored import Stored

_RENAMED = {"origin": "provenance"}
_UNIT_KINDS = {
    "prediction": "prediction",
    "probability": "probability",
    "decision function": "decision function",
    "log-odds": "logit",
    "log prediction": "log",
    "log hazard ratio": "log",
}
_SAMPLE_NOTE = re.compile(r"(.*) a seeded sample of ([\d,]+) of the ([\d,]+) rows\.")


class _Gone:
    """Stands in for the runner and the callback that SHAP values used to hold."""


def register() -> None:
    """Give the old names a meaning, and the records a way to read old attributes."""
    sys.modules["effectscope.results.curves"] = records
    for name, member in (("running", "Runner"), ("supplied", "of_attributions")):
        module = ModuleType(f"effectscope.{name}")
        setattr(module, member, _Gone)
        sys.modules[module.__name__] = module
    vars(base)["Origin"] = Provenance

    _open_with(records.Frozen, dict)
    _open_with(Provenance, _provenance)
    _open_with(Effects, _effects)
    _open_with(Comparison, _comparison)
    _open_with(Attributions, _attributions)


def _open_with(record: type[Any], upgrade: Callable[[Stored], Stored]) -> None:
    def set_state(self: Any, state: Stored) -> None:
        renamed = {_RENAMED.get(name, name): value for name, value in state.items()}
        self.__init__(**upgrade(renamed))

    record.__setstate__ = set_state


def _provenance(state: Stored) -> Stored:
    state["output_kind"] = "class" if state.pop("classes") else "quantity"
    state["unit_kind"] = _UNIT_KINDS.get(state["unit"], "other")
    samples = []
    for match in filter(None, map(_SAMPLE_NOTE.fullmatch, state["notes"])):
        subject, *sizes = match.groups()
        rows, out_of = (int(size.replace(",", "")) for size in sizes)
        samples.append(Sampling(subject, rows, out_of))
    return state | {"samples": tuple(samples)}


def _effects(state: Stored) -> Stored:
    # Any other PDP or M curve may have been taken out of `compare`, which centres
    # them and left no mark of it. So its zero stays unknown.
    zeros = {
        ("ale", False): "mean",
        ("dependence", True): "mean",
        ("dependence", False): "baseline",
        ("pdp", True): "start",
        ("ice", True): "start",
        ("ice", False): "none",
    }
    return {"zero": zeros.get((state["method"], bool(state["centered"])))} | state


def _comparison(state: Stored) -> Stored:
    if state["by"] == "method":
        series = state["series"].items()
        state["series"] = {name: replace(own, zero="mean") for name, own in series}
    return state


def _attributions(state: Stored) -> Stored:
    if "_smooth" in state:
        runner, seed, training_rows = state.pop("_smooth").args[0]
        state |= vars(runner) | {"seed": seed, "training_rows": training_rows}
    return state
