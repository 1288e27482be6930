"""Spreading refits over processes."""

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from threadpoolctl import threadpool_limits

from effectscope.execution.study import Study

# Few enough to send the study seldom, and enough to keep every worker busy.
_BATCHES_PER_WORKER = 16


def announce(study: Study, fits: int) -> None:
    """Say how many fits are coming, unless the user turned progress off."""
    if study.runner.progress is False:
        return
    print(f"effectscope: this takes {fits:,} fits of the model.", file=sys.stderr)


def in_parallel[Item, T](
    study: Study, task: Callable[[Study, Item], T], items: Sequence[Item]
) -> Iterator[T]:
    """`task(study, item)` for each item in order, through joblib and so through Dask.

    Each runs on one thread, since a library's sums can depend on how many it has.
    """
    # Unlike joblib's own, these carry `set_config` to the workers.
    from sklearn.utils.parallel import Parallel, delayed

    alone = replace(study, runner=study.runner.alone())
    n_batches = min(len(items), _BATCHES_PER_WORKER * study.runner.workers)
    jobs = []
    for places in np.array_split(np.arange(len(items)), n_batches):
        batch = [items[place] for place in places.tolist()]
        jobs.append(delayed(_run_batch)(alone, task, batch))

    n_jobs = 1 if _needs_namespace(study) else study.runner.n_jobs
    finished = Parallel(n_jobs, return_as="generator")(jobs)
    answers = chain.from_iterable(finished)
    return study.runner.tracked(answers, len(items), "fit")


def _needs_namespace(study: Study) -> bool:
    """A formula finds `np.log`, say, among the user's names, which a worker lacks."""
    model = study.engines.model
    for member in model.members or [model]:
        columns = member.expected
        names = () if columns.names is None else columns.names
        if set(columns.mentioned).difference(names):
            return True
    return False


def _run_batch[Item, T](
    study: Study, task: Callable[[Study, Item], T], items: list[Item]
) -> list[T]:
    with threadpool_limits(1):
        return [task(study, item) for item in items]
