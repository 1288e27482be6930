"""The rows and the recipe from which the model can be fitted again."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature

from effectscope.data import Table
from effectscope.stats.resampling import Units
from effectscope.support.typing import Array

# In standard deviations of the output. No figure would show a smaller difference.
NEGLIGIBLE_DISTANCE = 1e-3


@dataclass(frozen=True)
class Reproduction:
    """How near a refit on all the training rows comes to the user's model.

    Attributes
    ----------
    distance : float
        The root mean square difference of their outputs, in standard deviations of
        the user's.
    explained : bool
        Whether resampling and seeds explain the difference. The user's own `fit` is
        not put to that test.
    """

    distance: float
    explained: bool

    def __str__(self) -> str:
        if self.distance <= NEGLIGIBLE_DISTANCE:
            return "gives the model explained"
        return (
            f"gives a model that lies {self.distance:.2g} standard deviations of the "
            "output from the one explained"
        )


@dataclass
class Training:
    """What refits are made from.

    Attributes
    ----------
    table : Table
        The rows that the model was fitted on, with all that is known of them.
    fit : callable or None
        The user's own way to fit it: a function of ``(X, y, weights)``.
    reproduction : Reproduction, optional
        How near a refit comes to the model, once that is known.
    lacks_weights : bool
        Whether the Explainer has weights that these rows could not take.
    """

    table: Table
    fit: Callable[..., object] | None
    reproduction: Reproduction | None = None
    lacks_weights: bool = False

    def __post_init__(self) -> None:
        arguments = offset_arguments(self.table)
        if self.fit is None or not arguments:
            return
        try:
            signature(self.fit).bind("X", "y", "weights", **arguments)
        except TypeError as error:
            names = ", ".join(arguments)
            raise TypeError(
                f"fit must be a function (X, y, weights, {names}), as the Explainer "
                f"has {names}: {error}."
            ) from error

    def get_tested_table(self) -> Table:
        """Return the rows for a test, which must be weighted if the Explainer's are."""
        if self.lacks_weights:
            raise ValueError(
                "The Explainer has weights, but train lacks them, so a test would be "
                "unweighted. Give `weights` as the name of a column that both tables "
                "have, or pass train=(X, y, weights) if the model was fitted with them."
            )
        return self.table

    @property
    def units(self) -> Units:
        return self.table.units


def offset_arguments(rows: Table) -> dict[str, Array]:
    """What the user's `fit` receives by name: any exposure and offset."""
    arguments = {"exposure": rows.exposure, "offset": rows.offset}
    return {name: own for name, own in arguments.items() if own is not None}
