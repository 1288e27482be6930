"""ALEPython's one function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from effectscope.data.arguments import listed
from effectscope.explainer import Explainer
from effectscope.models import adapt
from effectscope.models.outputs import scale_for
from effectscope.results import Curve, Missing, Surface
from effectscope.stats.bootstrap import Bootstrap
from effectscope.support.typing import (
    Array,
    ArrayLike,
    FeatureKey,
    FeatureKeys,
    UserTable,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The records that hold an effect and its band.


def ale_plot(
    model: object,
    train_set: UserTable,
    features: FeatureKeys,
    bins: int | Sequence[int] = 10,
    monte_carlo: bool = False,
    predictor: Callable[[UserTable], ArrayLike] | None = None,
    features_classes: ArrayLike = None,
    monte_carlo_rep: int = 50,
    monte_carlo_ratio: float = 0.1,
    rugplot_lim: int | None = 1000,
) -> Axes:
    """Show the ALE of one feature or a pair, from ALEPython's arguments.

    Parameters
    ----------
    model : object
        A fitted model, or `None` with a `predictor`. A classifier gives probabilities.
    train_set : table
        The rows on which to explain it.
    features : str, int or list
        One feature or two.
    bins : int or list of int, default 10
        A count, or one for each feature.
    monte_carlo : bool, default False
        Draw one feature's bootstrap replicates as faint lines.
    predictor : callable, optional
        A function of the table, to use instead of the model.
    features_classes : list, optional
        Treat the one feature as a category with these levels, in this order.
    monte_carlo_rep : int, default 50
        How many replicates.
    monte_carlo_ratio : float, default 0.1
        The share of rows in each. Their spread is rescaled to the full sample.
    rugplot_lim : int or None, default 1000
        The most rows for which to show where the data lie, or `None` for no limit.

    Returns
    -------
    matplotlib.axes.Axes
        The axes of the figure, which has been shown.

    References
    ----------
    Apley and Zhu (2020). Visualizing the effects of predictor variables in black box
    supervised learning models. Journal of the Royal Statistical Society B 82(4).

    Examples
    --------
    >>> import pandas as pd
    >>> from matplotlib import pyplot
    >>> X = pd.DataFrame({"dose": np.linspace(0, 1, 50)})
    >>> with pyplot.ion():  # so that showing the figure does not wait
    ...     axes = ale_plot(None, X, "dose", predictor=lambda rows: rows["dose"] ** 2)
    >>> axes.get_xlabel()
    'dose'
    >>> pyplot.close(axes.figure)
    """
    from matplotlib import pyplot

    if predictor is not None:
        model = predictor
    if model is None:
        raise ValueError("model is None, so pass a predictor.")
    names = listed(features)
    resolution = _resolution(names, bins, features_classes)
    bands = None
    if monte_carlo and len(names) == 1:
        bands = Bootstrap(replicates=monte_carlo_rep, fraction=monte_carlo_ratio)

    explainer = Explainer(
        model,
        train_set,
        scale=scale_for(adapt(model), None),  # else a pair would take the link scale
        categorical=None if features_classes is None else names,
    )
    effects = explainer.ale(tuple(names), bins=resolution, bands=bands)
    (panel,) = effects.panels
    if isinstance(panel, Curve):  # classes stand in the order given
        panel = replace(panel, level_order=None)
    effects = replace(effects, panels=(_centred_on_bins(panel),))

    has_rug = rugplot_lim is None or effects.provenance.rows <= rugplot_lim
    figure = effects.plot(bands="lines", distribution="rug" if has_rug else None)
    pyplot.show()  # ALEPython's scripts count on it
    return figure.axes[0]


def _centred_on_bins(panel: Curve | Surface) -> Curve | Surface:
    """ALEPython's zero is the mean of the bins' middles, and ours that of the rows."""
    if not panel.counts.any():
        return panel
    shift = _mean_of_middles(panel.effect, panel.counts)
    if isinstance(panel, Surface):
        return _lowered(panel, shift)

    curve = _lowered(panel, shift)
    if curve.when_missing is not None:
        curve = replace(curve, when_missing=_lowered(curve.when_missing, shift))
    if curve.replicates is not None:
        shifts = [_mean_of_middles(line, curve.counts) for line in curve.replicates]
        curve = replace(curve, replicates=curve.replicates - np.array(shifts)[:, None])
    return curve


def _mean_of_middles(effect: Array, counts: Array) -> Array:
    """The mean over the rows of the effect at the middle of each row's bin."""
    for axis, n_bins in enumerate(counts.shape):
        if effect.shape[axis] > n_bins:  # levels have no middles
            upper_edges = np.delete(effect, 0, axis)
            lower_edges = np.delete(effect, -1, axis)
            effect = (upper_edges + lower_edges) / 2
    return np.tensordot(counts, effect, counts.ndim) / counts.sum()


def _lowered[Banded: (Curve, Surface, Missing)](record: Banded, shift: Array) -> Banded:
    """The record with its effect, and any band, moved down."""
    record = replace(record, effect=record.effect - shift)
    if record.lower is None or record.upper is None:
        return record
    return replace(record, lower=record.lower - shift, upper=record.upper - shift)


def _resolution(
    names: list[FeatureKey], bins: int | Sequence[int], levels: ArrayLike
) -> dict[FeatureKey, ArrayLike]:
    """The `bins` argument of `Explainer.ale`, from ALEPython's."""
    if len(names) not in (1, 2):
        raise ValueError(f"features must be one feature or two, not {len(names)}.")
    if levels is not None:
        if len(names) > 1:
            raise ValueError(
                "features_classes holds the levels of one feature, but two were given."
            )
        return {names[0]: listed(levels)}

    counts = listed(bins)
    if len(counts) == 1:
        counts = counts * len(names)
    if len(counts) != len(names):
        raise ValueError(
            f"bins must be one count, or one for each feature, not {bins!r}."
        )
    return dict(zip(names, counts, strict=True))
