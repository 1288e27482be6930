"""Outputs and counts, for every figure."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from effectscope.results.provenance import Provenance
from effectscope.support.checks import whole_number
from effectscope.support.typing import ArrayLike


def output_places(provenance: Provenance, output: Hashable) -> list[int]:
    """The positions of the outputs to draw: the one named, or all."""
    names = [str(name) for name in provenance.outputs]
    if output is None:
        return list(range(len(names)))
    if str(output) not in names:
        raise ValueError(f"output must be one of {', '.join(names)}, not {output!r}.")
    return [names.index(str(output))]


def quantity_of(provenance: Provenance, places: Sequence[int]) -> str:
    """What an axis that shows these outputs measures."""
    outputs = tuple(provenance.outputs[place] for place in places)
    return replace(provenance, outputs=outputs).quantity


def output_name(provenance: Provenance, place: int) -> str:
    output = provenance.outputs[place]
    if provenance.output_kind == "class":
        return f"class {output}"
    if provenance.output_kind == "time":
        return f"by time {output}"
    return str(output)


def of_output(value: ArrayLike, place: int) -> float:
    """One output's number, from one for each or from one for all."""
    numbers = np.ravel(value)
    return float(numbers[place if len(numbers) > 1 else 0])


def n_shown(top: int | None, total: int) -> int:
    if top is None:
        return total
    return min(whole_number(top, "top"), total)
