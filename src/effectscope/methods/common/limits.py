"""What curves and surfaces take in memory."""

from dataclasses import replace

from effectscope.curves.subgroups import require_enough_groups
from effectscope.data.subgroups import Subgroups
from effectscope.execution.study import Study
from effectscope.stats.bootstrap import Bootstrap
from effectscope.support.memory import check_fits, how_many_fit

_COPIES = 8  # of the sums, from the blocks that a thread has in hand to the bands


def sized_for(
    study: Study,
    points: int,
    bands: Bootstrap | None,
    advice: str,
    by: Subgroups | None = None,
) -> Study:
    """The study, with no more threads than have room for sums at so many points.

    It raises a ValueError that ends in `advice` if there is no room for one, and
    refuses bands for a subgroup of too few groups.
    """
    floats = _COPIES * points * study.engine.outputs
    if by is not None:
        floats *= len(by)
        if bands and not bands.refit:
            require_enough_groups(by, study.table)
    if bands:
        floats *= 1 + int(bands.replicates)
        advice = f"{advice} Or lower `replicates`."
    check_fits(floats, advice)
    threads = how_many_fit(floats, study.runner.workers)
    if threads == study.runner.workers:
        return study
    return replace(study, runner=replace(study.runner, n_jobs=threads))
