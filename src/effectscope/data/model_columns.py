"""What a model records of the table that it was fitted on."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from effectscope.data.sources import DType
from effectscope.support.typing import ArrayLike


@dataclass(frozen=True)
class ModelColumns:
    """The columns that a model expects. The defaults are of one that records nothing.

    Attributes
    ----------
    names
        Their names.
    width
        Their number.
    spelling
        What the library turns a name into when it records it.
    categories
        The positions that it treats as categories.
    levels
        A function of the columns' dtypes. It gives, by position, the levels of those
        that the model wants as pandas categories.
    absent
        What it reads where a sparse matrix has no entry.
    missing
        By position, a number that it takes as missing.
    dropped
        The positions that it never reads, which a frame may leave out.
    mentioned
        The words of its formula. A column of such a name is one that it reads.
    """

    names: Sequence[Hashable] | None = None
    width: int | None = None
    spelling: Callable[[Any], str] = str
    categories: Sequence[int] = ()
    levels: Callable[[list[DType]], Mapping[int, ArrayLike]] | None = None
    absent: float = 0.0
    missing: Mapping[int, float] = field(default_factory=dict)
    dropped: Collection[int] = ()
    mentioned: Collection[str] = ()

    def within(self, labels: Sequence[Hashable] | None) -> list[int | None]:
        """Where each of the named columns lies among these labels, if anywhere."""
        if self.names is None:
            return []
        exact = {str(label): place for place, label in enumerate(labels or ())}
        respelt = {self.spelling(label): place for label, place in exact.items()}

        places: list[int | None] = []
        for name in self.names:
            if str(name) in exact:
                places.append(exact[str(name)])
            else:
                places.append(respelt.get(self.spelling(name)))
        return places

    def for_frame(self, labels: Sequence[Hashable] | None) -> Self:
        """The same, less the dropped columns that a frame with these labels lacks."""
        if not self.dropped or self.names is None or not labels:
            return self
        places = self.within(labels)
        left_out = {position for position in self.dropped if places[position] is None}
        kept = [old for old in range(len(self.names)) if old not in left_out]
        moved = {old: new for new, old in enumerate(kept)}
        marked = [old for old in self.missing if old in moved]
        return replace(
            self,
            names=[self.names[old] for old in kept],
            width=len(kept),
            categories=[moved[old] for old in self.categories if old in moved],
            missing={moved[old]: self.missing[old] for old in marked},
            dropped=(),
        )
