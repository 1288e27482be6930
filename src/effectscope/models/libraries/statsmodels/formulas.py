"""A fitted formula, of patsy or formulaic: the columns that it reads, its matrix."""

import ast
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from effectscope.data import ModelColumns
from effectscope.models.inspection import Estimator
from effectscope.models.libraries.statsmodels import outcomes
from effectscope.models.model import Label, Model
from effectscope.models.refusal import Unreadable
from effectscope.support.typing import Array, UserTable


def specification_of(data: Estimator) -> Estimator:
    """The fitted right-hand side of a formula, if the model has one."""
    if not hasattr(data, "frame"):
        return None
    return getattr(data, "model_spec", None)


def by_formula(specification: Estimator, X: UserTable) -> Array:
    if _is_formulaic(specification):
        return np.asarray(specification.get_model_matrix(X), dtype=float)
    (matrix,) = sys.modules["patsy"].build_design_matrices([specification], X)
    return np.asarray(matrix, dtype=float)


class UndefinedTerms(Unreadable, ValueError):
    """It rules out a shortcut that is being tried, and is the user's error later."""


@dataclass(frozen=True)
class Terms:
    """A formula as a step, which makes the model's matrix from a table."""

    results: Estimator  # patsy's own record cannot be pickled

    def transform(self, X: UserTable) -> Array:
        matrix = by_formula(self._specification, X)
        # A formula drops any row with a missing term.
        if len(matrix) < len(X) or not np.isfinite(matrix).all():
            raise UndefinedTerms(
                "The formula's terms are NaN or infinite for some rows, as for a "
                "missing value or the log of zero. Leave out such rows or grid points."
            )
        return matrix

    def columns_by_name(self) -> Iterator[tuple[str, range]]:
        """Each name that a term reads, with that term's columns of the matrix."""
        specification = self._specification
        for term, columns in specification.term_slices.items():
            for name in _names_in_term(specification, term):
                yield name, range(columns.start, columns.stop)

    @property
    def _specification(self) -> Estimator:
        return specification_of(self.results.model.data)


def with_formula(whole: Model, on_matrix: Model) -> Model:
    """The model, known to be a linear one after its formula, as in a Pipeline."""
    results = whole.estimator
    width = len(specification_of(results.model.data).column_names)
    # Any later ones are of the noise, such as a negative binomial's alpha.
    slopes = np.asarray(results.params, float)[:width, None]
    if whole.classes is not None and outcomes.dummy_labels(results.model):
        slopes = -slopes  # statsmodels speaks of the first class
    return replace(
        whole,
        steps=(Terms(results),),
        has_formula=True,
        final=replace(on_matrix, expected=ModelColumns(width=width)),
        read_slopes=slopes.copy,
    )


def formula_words(model: Estimator) -> frozenset[str]:
    """The names on the right of its formula, if it has one."""
    specification = specification_of(model.data)
    if specification is None:
        return frozenset()
    return _variables(specification)


def columns_read(
    specification: Estimator, frame: UserTable, also: Sequence[Label] = ()
) -> list[Label] | None:
    """The training frame's columns that the formula reads, followed by `also`.

    None where they do not suffice, as when a term is of the user's own variables.
    """
    if not isinstance(frame, pd.DataFrame):
        return None
    variables = _variables(specification)
    names: list[Label] = [name for name in frame.columns if name in variables]
    try:
        by_formula(specification, frame[names].dropna().head(1))
    except Exception:  # a formula may call any function
        return None
    return list(dict.fromkeys([*names, *also])) or None


def _is_formulaic(specification: Estimator) -> bool:
    return hasattr(specification, "get_model_matrix")


def _variables(specification: Estimator) -> frozenset[str]:
    """Each name that it looks for in a table. Some turn out to be functions."""
    names: set[str] = set()
    for term in specification.terms:
        names |= _names_in_term(specification, term)
    return frozenset(names)


def _names_in_term(specification: Estimator, term: Estimator) -> set[str]:
    if not _is_formulaic(specification):
        return {name for factor in term.factors for name in _names_in(factor.name())}
    names = {str(name) for name in specification.term_variables[term]}
    for factor in term.factors:  # it does not count those within Q
        names.update(_names_in(factor.expr))
    return names


def _names_in(code: str) -> Iterator[str]:
    try:
        tree = ast.parse(code)
    except SyntaxError:  # a column's own name, such as "body mass"
        yield code
        return
    for node in ast.walk(tree):
        match node:
            case ast.Name(name):
                yield name
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
                yield name
