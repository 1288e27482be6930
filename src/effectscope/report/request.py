"""What a report is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from effectscope.data import Feature
from effectscope.execution.held_out import HeldOut
from effectscope.execution.study import Study


@dataclass(frozen=True)
class Request:
    """The arguments of `Explainer.report`.

    Attributes
    ----------
    studies : sequence of Study
        The rows to explain, on each scale. The first is the scale of the sentences.
    held_out : HeldOut or None
        Rows with outcomes that the model was not fitted on.
    refits : int or None
        The most fits that the report may make.
    """

    studies: Sequence[Study]
    held_out: HeldOut | None
    features: Sequence[Feature]
    top: int = 10
    refits: int | None = None
    title: str | None = None
    notes: tuple[str, ...] = ()


def on_scale(studies: Sequence[Study], scale: str) -> Study:
    """The study on this scale, or the only one."""
    matching = (study for study in studies if study.provenance.scale == scale)
    return next(matching, studies[0])
