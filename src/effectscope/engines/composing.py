"""From a wrapper's parts to an engine of the same form."""

from collections.abc import Callable
from typing import cast

from effectscope.engines.base import Engine
from effectscope.engines.mapped import MappedEngine
from effectscope.engines.sums import AffineEngine, JoinedEngine, SumEngine
from effectscope.models import Model, Outputs, Unreadable
from effectscope.models.model import Layout
from effectscope.models.parts import (
    Affine,
    Joined,
    Mapped,
    Member,
    Part,
    Sum,
    both_classes,
    narrowed,
)
from effectscope.support.typing import Scale


def parts_for(wrapper: Model, selection: Outputs, scale: Scale) -> Part:
    """The parts that give the selected outputs on this scale."""
    assert wrapper.read_parts is not None
    if wrapper.margin is None:  # any link scale that it has is its prediction
        scale = "response"
    layout = Layout(len(selection.names), selection.binary)
    part = cast(Part, wrapper.read_parts(scale, layout))
    if part.width != (1 if layout.binary else layout.size):
        raise Unreadable("its members do not give one number for each output")
    if not layout.binary:
        return narrowed(part, selection.chosen)
    if selection.chosen == (1,):
        return part
    return narrowed(both_classes(part, scale), selection.chosen)


def compose(part: Part, engine_of: Callable[[Member], Engine]) -> Engine:
    match part:
        case Member():
            return engine_of(part)
        case Sum():
            terms = tuple(compose(term, engine_of) for term in part.terms)
            return SumEngine(terms, part.weights)
        case Joined():
            pieces = tuple(compose(piece, engine_of) for piece in part.parts)
            return pieces[0] if len(pieces) == 1 else JoinedEngine(pieces)
        case Affine():
            inner = compose(part.inner, engine_of)
            return AffineEngine(inner, part.matrix, part.constant)
        case Mapped():
            inner = compose(part.inner, engine_of)
            return MappedEngine(inner, part.function, part.width, part.thread_safe)
