"""Finished curves and surfaces as a result."""

from collections.abc import Sequence

from effectscope.curves.axes import notes_of
from effectscope.data.subgroups import Subgroups
from effectscope.execution.study import Study
from effectscope.methods.common.axes import Axes
from effectscope.methods.common.bands import checked_for
from effectscope.results import Curve, Effects, Sampling, Surface
from effectscope.results.effects import Method, Zero
from effectscope.stats.bootstrap import Bootstrap


def effects_of(
    study: Study,
    method: Method,
    axes: Axes,
    panels: Sequence[Curve | Surface],
    *,
    zero: Zero,
    bands: Bootstrap | None = None,
    notes: Sequence[str | Sampling] = (),
    by: Subgroups | None = None,
) -> Effects:
    """The result, with the notes of the study, of any refits and of the axes."""
    study = checked_for(study, bands)
    return Effects(
        provenance=study.provenance.noting(*notes_of(axes), *notes),
        method=method,
        panels=tuple(panels),
        output_spread=study.output_spread,
        training_rows=study.training_rows,
        centered=zero == "start",
        bands=bands,
        zero=zero,
        by=None if by is None else by.name,
    )
