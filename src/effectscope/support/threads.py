"""Threads and progress."""

import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from threading import Lock
from time import monotonic

import joblib
from threadpoolctl import ThreadpoolController

from effectscope.support.checks import is_whole_number

_PATIENCE = 2  # seconds before a bar appears, so that quick calls stay silent
_QUEUED_PER_WORKER = 2  # keeps each thread busy, yet holds few answers in memory
_LIMITING = Lock()  # held while BLAS is limited to one thread


@dataclass(frozen=True)
class Runner:
    """Runs a function over items, on threads, and shows how far it has come.

    Attributes
    ----------
    n_jobs
        As in joblib: None is one thread, -1 is every core, -2 all but one.
    progress
        Whether to show a bar. With None, slow work shows one to a person.
    """

    n_jobs: int | None = -1
    progress: bool | None = None

    def __post_init__(self) -> None:
        if self.n_jobs is None:
            return
        if not is_whole_number(self.n_jobs) or self.n_jobs == 0:
            raise ValueError(
                "n_jobs must be a number of cores, or -1 for all of them, "
                f"not {self.n_jobs!r}."
            )

    @property
    def workers(self) -> int:
        jobs = self.n_jobs or 1
        if jobs > 0:
            return jobs
        return max(1, _cores() + 1 + jobs)

    def alone(self) -> Runner:
        """For work that is already one of several in parallel."""
        return Runner(n_jobs=1, progress=False)

    def map[Item, Answer](
        self,
        function: Callable[[Item], Answer],
        items: Iterable[Item],
        count: int,
        concurrent: bool = True,
    ) -> Iterator[Answer]:
        """The answers for `count` items, in order, so sums do not depend on threads."""
        workers = min(self.workers, count)
        if concurrent and workers > 1:
            answers = _threaded(function, items, workers)
        else:
            answers = map(function, items)
        return self.tracked(answers, count, "block")

    def map_in_processes[Item, Result](
        self, function: Callable[[Item], Result], items: Iterable[Item], count: int
    ) -> Iterator[Result]:
        """Like `map`, for a picklable function that mostly holds the GIL."""
        task = joblib.delayed(_call_with_limited_blas)
        parallel = joblib.Parallel(self.workers, "loky", return_as="generator")
        results = parallel(task(function, item) for item in items)
        return self.tracked(results, count, "block")

    def tracked[Answer](
        self, answers: Iterable[Answer], count: int, unit: str
    ) -> Iterator[Answer]:
        """The answers, behind a progress bar once they have taken a while."""
        watched = self._is_watched()
        show_at = monotonic()
        if not self.progress:
            show_at += _PATIENCE

        remaining = iter(answers)
        for done, answer in enumerate(remaining, 1):
            yield answer
            if watched and done < count and monotonic() >= show_at:
                from tqdm import tqdm

                yield from tqdm(
                    remaining,
                    desc="effectscope",
                    total=count,
                    initial=done,
                    unit=unit,
                    leave=False,
                )
                return

    def _is_watched(self) -> bool:
        if self.progress is not None:
            return self.progress
        in_notebook = "ipykernel" in sys.modules
        return sys.stderr.isatty() or in_notebook


@cache
def _cores() -> int:
    return joblib.cpu_count()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Keep BLAS's threads from competing with ours.

    The limit is the whole process's, so only the first of overlapping calls sets it.
    """
    if not _LIMITING.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _LIMITING.release()


def _call_with_limited_blas[Item, Result](
    function: Callable[[Item], Result], item: Item
) -> Result:
    with limit_blas_threads():
        return function(item)


def _with_sklearn_settings[Item, Answer](
    function: Callable[[Item], Answer],
) -> Callable[[Item], Answer]:
    """scikit-learn keeps settings for each thread, so carry the caller's over."""
    sklearn = sys.modules.get("sklearn")
    if sklearn is None:
        return function
    settings = sklearn.get_config()

    def configured(item: Item) -> Answer:
        with sklearn.config_context(**settings):
            return function(item)

    return configured


def _threaded[Item, Answer](
    function: Callable[[Item], Answer], items: Iterable[Item], workers: int
) -> Iterator[Answer]:
    """Answers in order, computed only a little ahead of the consumer."""
    run = _with_sklearn_settings(function)
    pool = ThreadPoolExecutor(workers)  # not shared: a fork would strand its threads
    waiting: deque[Future[Answer]] = deque()
    try:
        with limit_blas_threads():
            for item in items:
                waiting.append(pool.submit(run, item))
                if len(waiting) > _QUEUED_PER_WORKER * workers:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
