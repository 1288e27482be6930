"""What `cross_validate` returns, as models and the rows that tested each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from effectscope.data import Table
from effectscope.data.copies import find_ties
from effectscope.execution.held_out import HeldOut, drop_seen_rows
from effectscope.execution.loading import LoadedRows
from effectscope.models.inspection import Estimator, library_of
from effectscope.support.typing import Array, UserTable

_USAGE = (
    "scores must be what cross_validate(..., return_estimator=True, "
    "return_indices=True) returns"
)
NO_NEW_ROWS = (
    "An Explainer from cross-validation explains only its own rows, as it cannot tell "
    "which models have seen others. For new rows, use "
    "Explainer(scores['estimator'], X_new)."
)


@dataclass(frozen=True)
class CrossValidation:
    """Each fold's model, and the positions of its training and test rows."""

    models: list[Estimator]
    trained: Sequence[Array]
    tested: Sequence[Array]

    @classmethod
    def of(cls, scores: object, X: UserTable) -> Self:
        if not isinstance(scores, Mapping):
            raise TypeError(f"{_USAGE}, not a {type(scores).__name__}.")
        for key in ("estimator", "indices"):
            if key not in scores:
                raise ValueError(f"{_USAGE}, but it has no {key!r}.")
        if "dask" in library_of(X):
            raise TypeError("from_cv needs X in memory. Pass X.compute().")

        models = list(scores["estimator"])
        trained = [np.asarray(rows) for rows in scores["indices"]["train"]]
        tested = [np.asarray(rows) for rows in scores["indices"]["test"]]
        if not len(models) == len(trained) == len(tested):
            raise ValueError(f"{_USAGE}, but its models and indices differ in number.")
        for number, (train, test) in enumerate(zip(trained, tested, strict=True), 1):
            if np.isin(test, train).any():
                raise ValueError(
                    f"Fold {number} was tested on rows that it was fitted on, so it "
                    "has nothing out of fold to show."
                )
        return cls(models, trained, tested)

    def restrict(self, rows: LoadedRows) -> tuple[LoadedRows, list[str]]:
        """The rows that were tested, each with its folds, and what results must say."""
        assert isinstance(rows.whole, Table)
        folds = self._folds_by_row(len(rows.whole))
        if rows.whole.groups is not None:
            self._check_groups_whole(rows.whole.groups)
        n_tests = (folds >= 0).sum(axis=1)
        table = replace(rows.table, folds=folds[rows.table.rows])
        if not n_tests.all():
            table = table.take(np.flatnonzero(n_tests[rows.table.rows]))
        if not len(table) or not table.resamples.any():
            raise ValueError("No fold tested any of the rows that are to be explained.")
        whole = replace(rows.whole, folds=folds)
        return replace(rows, table=table, whole=whole), self._notes(n_tests)

    def check_held_out(self, rows: LoadedRows) -> HeldOut:
        """Return the tested rows that have no copy among their folds' training rows."""
        assert isinstance(rows.whole, Table)
        ties = find_ties(rows.whole)
        is_seen = np.zeros(len(rows.whole), bool)
        for train, test in zip(self.trained, self.tested, strict=True):
            copies = test[ties.is_copy[test]]
            is_seen[copies] |= np.isin(ties.codes[copies], ties.codes[train])
        advice = "Drop the copies, or keep them in one fold with GroupKFold."
        return drop_seen_rows(rows.table, is_seen[rows.table.rows], "X", advice)

    def _check_groups_whole(self, groups: Array) -> None:
        for index, test in enumerate(self.tested):
            shared = np.intersect1d(groups[self.trained[index]], groups[test])
            if len(shared):
                raise ValueError(
                    f"Fold {index + 1} was tested on {len(shared):,} groups that it "
                    "was fitted on, so those rows are not new to it. Cross-validate "
                    "with cv=GroupKFold() and the same `groups`."
                )

    def _folds_by_row(self, n_rows: int) -> Array:
        """For each row, the folds that tested it, padded with -1."""
        last = max(int(rows.max(initial=0)) for rows in (*self.trained, *self.tested))
        in_first = len(self.trained[0]) + len(self.tested[0])
        uses_all = in_first == last + 1  # as any but a time series' or a partial split
        if last >= n_rows or (uses_all and last + 1 < n_rows):
            raise ValueError(
                f"The folds are of {last + 1:,} rows, but X has {n_rows:,}. "
                "Pass the table that cross_validate was given."
            )
        most_tests = np.bincount(np.concatenate(self.tested)).max()
        folds = np.full((n_rows, most_tests), -1, np.int32)
        filled = np.zeros(n_rows, np.intp)
        for fold, rows in enumerate(self.tested):
            folds[rows, filled[rows]] = fold
            filled[rows] += 1
        return folds

    def _notes(self, n_tests: Array) -> list[str]:
        notes = [
            "Each row is explained out of fold, by a model that did not see it "
            f"({len(self.models):,} folds)."
        ]
        if n_tests.max() > 1:
            notes.append("A row that several folds tested has the mean of theirs.")
        n_untested = np.count_nonzero(n_tests == 0)
        if n_untested:
            notes.append(
                f"{n_untested:,} of the {len(n_tests):,} rows are left out, as no fold "
                "tested them."
            )
        return notes
