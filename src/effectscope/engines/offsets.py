"""Each row's own offset, added to the margins of another engine."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from effectscope.data import Change, Table
from effectscope.engines.base import ChangedPiece, Engine, SweptPiece, WrappingEngine
from effectscope.models import Link, Outputs
from effectscope.support.typing import Array, Scale


@dataclass(frozen=True)
class OffsetEngine(WrappingEngine):
    """Moves the inner engine's outputs by the offsets of the rows that it is given.

    Attributes:
        shift: Gives the outputs from the inner ones and a column of offsets.
    """

    shift: Callable[[Array, Array], Array]

    @property
    def outputs(self) -> int:
        return self.inner.outputs

    def changed_pieces(
        self, block: Table, changes: list[Change]
    ) -> Iterator[ChangedPiece]:
        offsets = _offsets(block)
        for piece in self.inner.changed_pieces(block, changes):
            yield piece._replace(outputs=self.shift(piece.outputs, offsets[piece.rows]))

    def swept(self, block: Table, grids: list[Change]) -> list[Array]:
        offsets = _offsets(block)
        return [self.shift(own, offsets) for own in self.inner.swept(block, grids)]

    def swept_pieces(self, block: Table, grids: list[Change]) -> Iterator[SweptPiece]:
        for piece in self.inner.swept_pieces(block, grids):
            yield piece._replace(
                outputs=self.shift(piece.outputs, _offsets(piece.rows))
            )


def inner_scale(link: Link) -> Scale:
    """The scale from which to make responses under an offset.

    Under a log link it multiplies the response, even one of zero, which has no margin.
    """
    return "response" if link.inverse is np.exp else "link"


def offset_sign(selection: Outputs) -> int:
    """An offset favours a binary model's second class, and counts against its first."""
    return -1 if selection.binary and selection.chosen == (0,) else 1


def on_margins(margins: Engine, selection: Outputs) -> OffsetEngine:
    """For outputs that are margins, or that have no link."""
    return OffsetEngine(margins, np.add if offset_sign(selection) > 0 else np.subtract)


def on_responses(inner: Engine, link: Link, selection: Outputs) -> OffsetEngine:
    """`inner` is on the scale that `inner_scale` gives."""
    if inner_scale(link) == "response":
        return OffsetEngine(inner, _multiplied)
    shift = _through_link if offset_sign(selection) > 0 else _of_first_class
    return OffsetEngine(inner, partial(shift, link))


def _offsets(block: Table) -> Array:
    if block.offset is None:
        return np.zeros((len(block), 1))
    return block.offset[:, None]


def _multiplied(responses: Array, offsets: Array) -> Array:
    return responses * np.exp(offsets)


def _through_link(link: Link, margins: Array, offsets: Array) -> Array:
    return link.inverse(margins + offsets)


def _of_first_class(link: Link, margins: Array, offsets: Array) -> Array:
    return 1 - link.inverse(offsets - margins)
