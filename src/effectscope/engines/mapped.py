"""A function after an engine, such as the inverse of a model's link."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from effectscope.data import Change, Table
from effectscope.engines.base import ChangedPiece, Engine, SweptPiece, WrappingEngine
from effectscope.models import Link, Outputs, Unreadable
from effectscope.support.typing import Array


@dataclass(frozen=True)
class MappedEngine(WrappingEngine):
    """Passes the inner engine's outputs through a function, before any are summed.

    Attributes:
        function: Acts along the last axis of an array of any shape.
        width: The number of outputs that it gives.
        thread_safe: Whether threads may share the function.
    """

    function: Callable[[Array], Array]
    width: int
    thread_safe: bool = True

    @property
    def outputs(self) -> int:
        return self.width

    @property
    def concurrent(self) -> bool:
        return self.thread_safe and self.inner.concurrent

    def rounding(self, block: Table) -> Array:
        """The inner engine's, as the function passes it on.

        A steep step, as in isotonic calibration, magnifies it for the rows there.
        """
        inner = self.inner.predict(block)
        inner_rounding = self.inner.rounding(block)
        outputs = self.function(inner)
        rounding = self.tolerance * np.abs(outputs)
        for one_output in np.eye(self.inner.outputs):
            nudge = inner_rounding * one_output
            above = np.abs(self.function(inner + nudge) - outputs)
            below = np.abs(self.function(inner - nudge) - outputs)
            rounding += np.maximum(above, below)
        return rounding

    def changed_pieces(
        self, block: Table, changes: list[Change]
    ) -> Iterator[ChangedPiece]:
        for piece in self.inner.changed_pieces(block, changes):
            yield piece._replace(outputs=self.function(piece.outputs))

    def swept(self, block: Table, grids: list[Change]) -> list[Array]:
        return [self.function(outputs) for outputs in self.inner.swept(block, grids)]

    def swept_pieces(self, block: Table, grids: list[Change]) -> Iterator[SweptPiece]:
        for piece in self.inner.swept_pieces(block, grids):
            yield piece._replace(outputs=self.function(piece.outputs))


@dataclass(frozen=True)
class OutputTransform:
    """The way from a model's margins to the outputs asked for.

    Attributes:
        margins: The margins that are needed.
        sign: What to multiply them by: -1 for the first class of a binary classifier.
        link: Turns those margins into outputs. Without it, they are the outputs.
        kept: Which of the link's outputs were asked for.
    """

    margins: tuple[int, ...]
    sign: int
    link: Link | None
    kept: tuple[int, ...]

    @classmethod
    def of(cls, n_margins: int, link: Link | None, selection: Outputs) -> Self:
        chosen = selection.chosen
        if selection.binary and n_margins == 1:
            sign = 1 if chosen == (1,) else -1
            return cls(margins=(0,), sign=sign, link=link, kept=(0,))
        if n_margins != len(selection.names):
            raise Unreadable("it does not have one margin for each output")
        if link and link.joint:
            return cls(margins=tuple(range(n_margins)), sign=1, link=link, kept=chosen)
        return cls(margins=chosen, sign=1, link=link, kept=tuple(range(len(chosen))))

    def after(self, engine: Engine) -> Engine:
        """The engine of the outputs, from an engine of the signed margins."""
        if self.link is None:
            return engine
        return MappedEngine(engine, self._outputs, len(self.kept))

    def _outputs(self, margins: Array) -> Array:
        assert self.link is not None
        outputs = self.link.inverse(margins)
        if len(self.kept) == outputs.shape[-1]:
            return outputs
        return outputs[..., self.kept]
