"""How a wrapper describes its outputs in terms of the models inside it.

A vote between a forest and a booster, for one, is

    Sum((Member(forest, ...), Member(booster, ...)), weights=(0.5, 0.5))

Each record has an engine to match. A binary classifier counts as one output, its second
class.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from effectscope.models.model import Layout, Model
from effectscope.support.typing import Array, Scale


@dataclass(frozen=True)
class Member:
    """The `chosen` outputs of a model inside the wrapper."""

    model: Model
    scale: Scale
    layout: Layout
    chosen: tuple[int, ...]

    @classmethod
    def of(cls, model: Model, scale: Scale, layout: Layout) -> Self:
        chosen = (1,) if layout.binary else tuple(range(layout.size))
        return cls(model, scale, layout, chosen)

    @property
    def width(self) -> int:
        return len(self.chosen)


@dataclass(frozen=True)
class Sum:
    """A weighted sum of parts of one width."""

    terms: tuple[Part, ...]
    weights: tuple[float, ...]

    @classmethod
    def mean(cls, terms: Sequence[Part], weights: Sequence[float] = ()) -> Part:
        if len(terms) == 1:
            return terms[0]
        shares = np.array(weights or np.ones(len(terms)), dtype=float)
        return cls(tuple(terms), tuple((shares / shares.sum()).tolist()))

    @property
    def width(self) -> int:
        return self.terms[0].width


@dataclass(frozen=True)
class Joined:
    """The outputs of several parts, side by side."""

    parts: tuple[Part, ...]

    @property
    def width(self) -> int:
        return sum(part.width for part in self.parts)


@dataclass(frozen=True)
class Affine:
    """`inner @ matrix + constant`, which keeps a sum of trees a sum of trees."""

    inner: Part
    matrix: Array
    constant: Array

    @classmethod
    def line(cls, inner: Part, slope: Array | float, start: Array | float = 0) -> Self:
        """Each output times its slope, plus its start."""
        ones = np.ones(inner.width)
        return cls(inner, np.diag(slope * ones), start * ones)

    @property
    def width(self) -> int:
        return len(self.constant)


@dataclass(frozen=True)
class Mapped:
    """Any other function of a part.

    Attributes:
        function: Acts along the last axis, and gives `width` outputs there.
        thread_safe: False where it may run the user's own code.
    """

    inner: Part
    function: Callable[[Array], Array]
    width: int
    thread_safe: bool = True


type Part = Member | Sum | Joined | Affine | Mapped


def both_classes(second: Part, scale: Scale) -> Part:
    """The two classes of a binary classifier, from its second."""
    total = 0.0 if scale == "link" else 1.0  # of their margins, or probabilities
    return Affine(second, np.array([[-1.0, 1.0]]), np.array([total, 0.0]))


def narrowed(part: Part, places: Sequence[int]) -> Part:
    """One output of a part, or all. Members that it does not need are left out."""
    if len(places) == part.width:
        return part
    (place,) = places
    match part:
        case Member():
            return replace(part, chosen=(part.chosen[place],))
        case Sum():
            terms = tuple(narrowed(term, places) for term in part.terms)
            return replace(part, terms=terms)
        case Joined():
            for piece in part.parts:
                if place < piece.width:
                    return narrowed(piece, [place])
                place -= piece.width
        case Affine():
            return Affine(part.inner, part.matrix[:, [place]], part.constant[[place]])
    return Affine(part, np.eye(part.width)[:, [place]], np.zeros(1))
