"""One term and one outcome, with the rows and covariates for its test."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from effectscope.methods.evidence.candidates import Candidate
from effectscope.methods.evidence.clusters import RowStructure
from effectscope.methods.evidence.covariates import Covariates
from effectscope.methods.evidence.families import Family
from effectscope.methods.evidence.screens import (
    screen_curves,
    screen_products,
    screen_triples_and_slopes,
)
from effectscope.methods.evidence.selection import Screen
from effectscope.methods.evidence.terms import (
    BaseTerm,
    JointTerm,
    Variable,
    make_term,
)
from effectscope.support.typing import Array

MIN_ROW_COUNT = 20
MIN_EVENT_COUNT = 10


class UntestableError(Exception):
    """The rows cannot support a test. The message is a note for the user."""

    def __init__(self, note: str, collinear_with: tuple[str, ...] = ()) -> None:
        super().__init__(note)
        self.collinear_with = collinear_with


@dataclass(frozen=True)
class TermProblem:
    """All that the test of one term on one outcome needs.

    Attributes
    ----------
    tested : sequence of Variable
        One feature, or the members of a group.
    predictions : ndarray
        Rows by any number of the model's out-of-sample outputs, which do not depend on
        the tested features.
    rows : ndarray
        The rows' indices in the tested table.
    """

    tested: Sequence[Variable]
    outcomes: Family
    covariates: Covariates
    structure: RowStructure
    predictions: Array
    rows: Array
    seed: int

    @property
    def excluded(self) -> list[int]:
        """The indices of the tested features among the covariates."""
        names = {variable.name for variable in self.tested}
        variables = self.covariates.variables
        return [
            index for index, variable in enumerate(variables) if variable.name in names
        ]

    @property
    def max_rank(self) -> float:
        """Half the effective number of distinct rows."""
        return min(self.outcomes.effective_size, self.structure.distinct_count) / 2

    def check_rank(self, rank: float) -> None:
        """Raise `UntestableError` if the rows cannot support so many controls."""
        if rank > self.max_rank:
            raise UntestableError(
                f"The covariates need more than the {int(self.max_rank):,} columns "
                "that these rows support. Name fewer with adjust=."
            )

    def take(self, rows: Array) -> Self:
        return replace(
            self,
            tested=[variable.take(rows) for variable in self.tested],
            outcomes=self.outcomes.take(rows),
            covariates=self.covariates.take(rows),
            structure=self.structure.take(rows),
            predictions=self.predictions[rows],
            rows=self.rows[rows],
        )

    def make_term(self, in_scope: Array | None = None) -> BaseTerm | None:
        """Return the tested columns, or None if too few rows in scope differ."""
        terms = [make_term(variable, in_scope) for variable in self.tested]
        members = [term for term in terms if term is not None]
        return JointTerm(members) if members and len(terms) > 1 else terms[0]

    def get_names(self, indices: Sequence[int]) -> tuple[str, ...]:
        return tuple(self.covariates.variables[index].name for index in indices)

    def make_screens(
        self, *screens: Callable[..., Iterable[Candidate]]
    ) -> list[Screen]:
        """Return the screens of curves and products, and any others, on these rows."""
        every = (screen_curves, screen_products, screen_triples_and_slopes, *screens)
        return [partial(screen, self.covariates, self.excluded) for screen in every]


def check_outcomes(outcomes: Family, rows: Array | slice = slice(None)) -> str | None:
    """Return a sentence on why these rows are too few for a test, if they are."""
    row_count = len(outcomes.y[rows])
    if row_count < MIN_ROW_COUNT:
        return f"A test needs {MIN_ROW_COUNT} rows; got {row_count}."
    count = outcomes.count_informative_rows(rows)
    if count < MIN_EVENT_COUNT:
        return (
            f"A test needs {MIN_EVENT_COUNT} events, or rows apart from the most "
            f"frequent outcome; got {count}."
        )
    return None
