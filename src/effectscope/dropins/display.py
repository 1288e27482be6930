"""scikit-learn's `PartialDependenceDisplay`."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
from sklearn import inspection

from effectscope.data.arguments import listed, row_count
from effectscope.dropins.bunches import Request, evaluate
from effectscope.dropins.grids import GridMaker, make_sklearn_grid
from effectscope.dropins.inspector import Inspector
from effectscope.results import Provenance
from effectscope.support.typing import (
    Array,
    ArrayLike,
    FeatureKey,
    FeatureKeys,
    UserTable,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Keyword arguments for matplotlib.
type Style = Mapping[str, object]


class PartialDependenceDisplay(inspection.PartialDependenceDisplay):
    """scikit-learn's own display, fed with our numbers."""

    @classmethod
    def from_estimator(
        cls,
        estimator: object,
        X: UserTable,
        features: FeatureKeys,
        *,
        sample_weight: ArrayLike = None,
        categorical_features: FeatureKeys = None,
        feature_names: ArrayLike = None,
        target: Hashable = None,
        response_method: str = "auto",
        n_cols: int = 3,
        grid_resolution: int = 100,
        percentiles: tuple[float, float] = (0.05, 0.95),
        custom_values: Mapping[FeatureKey, ArrayLike] | None = None,
        method: str = "auto",
        n_jobs: int | None = None,
        verbose: int = 0,
        line_kw: Style | None = None,
        ice_lines_kw: Style | None = None,
        pd_line_kw: Style | None = None,
        contour_kw: Style | None = None,
        ax: Axes | Sequence[Axes] | None = None,
        kind: str | Sequence[str] = "average",
        centered: bool = False,
        subsample: float | None = 1000,
        random_state: int | np.random.RandomState | None = None,
    ) -> Self:
        """Draw partial dependence and ICE lines, with the brute method's values.

        The arguments are those of scikit-learn's method of the same name. The ones that
        are not listed here are as in `partial_dependence`.

        Parameters
        ----------
        features : list
            For each panel, one feature or a pair.
        target : label, optional
            The class or output to draw, where the model has several.
        n_cols : int, default 3
            The most panels side by side.
        n_jobs : int, optional
            The number of cores. By default all of them.
        verbose : int, default 0
            Above 0, show progress from the start.
        line_kw, ice_lines_kw, pd_line_kw, contour_kw : dict, optional
            matplotlib's options for all lines, ICE lines, the mean, and contours.
        ax : Axes or list of Axes, optional
            Where to draw: one to divide, or one for each panel.
        kind : str or list of str, default "average"
            As in `partial_dependence`, for all panels or for each.
        centered : bool, default False
            Start every line at zero.
        subsample : int, float or None, default 1000
            The most ICE lines to draw, as a count or a share of the rows.
        random_state : int or RandomState, optional
            Chooses those lines.

        Returns
        -------
        PartialDependenceDisplay
            The display, already drawn.

        Examples
        --------
        >>> from matplotlib.figure import Figure
        >>> from sklearn.linear_model import LinearRegression
        >>> X = np.array([[0.0, 1.0], [1.0, 0.0], [2.0, 2.0]])
        >>> model = LinearRegression().fit(X, 2 * X[:, 0] + X[:, 1])
        >>> ax = Figure().add_subplot()
        >>> display = PartialDependenceDisplay.from_estimator(model, X, [0], ax=ax)
        >>> display.pd_results[0].average
        array([[1., 3., 5.]])
        """
        inspector = Inspector(
            estimator,
            X,
            weights=sample_weight,
            names=feature_names,
            response_method=response_method,
            method=method,
            n_jobs=n_jobs or -1,
            progress=True if verbose else None,
        )
        study = inspector.study
        row_count(subsample, "subsample", len(study.table))  # to refuse a bad one now
        maker = GridMaker(
            inspector,
            categorical=categorical_features,
            custom=custom_values,
            resolution=grid_resolution,
            percentiles=percentiles,
        )

        panels = [tuple(inspector.places(entry)) for entry in listed(features)]
        grids = {place: maker.grid(place) for panel in panels for place in panel}
        numbers = []
        for place, grid in grids.items():
            if grid.values.dtype.kind in "iuf" and place not in maker.categorical:
                numbers.append(place)
        is_categorical = []
        for panel in panels:
            is_categorical.append(tuple(place not in numbers for place in panel))
        kinds = [kind] * len(panels) if isinstance(kind, str) else list(kind)
        _check_drawable(is_categorical, kinds, ax)
        target_place = _target_place(study.provenance, target)

        requests = []
        for panel, panel_kind in zip(panels, kinds, strict=True):
            requests.append(Request([grids[place] for place in panel], panel_kind))
        display = cls(
            target_idx=target_place,
            pd_results=evaluate(study, requests),
            features=panels,
            feature_names=inspector.names,
            deciles={place: _deciles(inspector, place) for place in numbers},
            kind=kind,
            subsample=subsample,
            random_state=random_state,
            is_categorical=is_categorical,
        )
        return display.plot(
            ax=ax,
            n_cols=n_cols,
            line_kw=line_kw,
            ice_lines_kw=ice_lines_kw,
            pd_line_kw=pd_line_kw,
            contour_kw=contour_kw,
            centered=centered,
        )


def _check_drawable(
    is_categorical: list[tuple[bool, ...]], kinds: list[str], ax: ArrayLike
) -> None:
    """`is_categorical` has an entry for each feature of each panel."""
    n_panels = len(is_categorical)
    if not n_panels or any(len(panel) not in (1, 2) for panel in is_categorical):
        raise ValueError(
            "features must be a list, each entry of which is one feature or a pair."
        )
    if len(kinds) != n_panels:
        raise ValueError(f"kind has {len(kinds)} entries, but features has {n_panels}.")
    if np.ndim(ax) and np.size(ax) != n_panels:
        raise ValueError(
            f"ax holds {np.size(ax)} axes, but features has {n_panels} entries."
        )
    if any(len(set(panel)) > 1 for panel in is_categorical):
        raise ValueError(
            "This display cannot pair a number with a category. Explainer.pdp can."
        )
    for panel, kind in zip(is_categorical, kinds, strict=True):
        is_one_number = panel == (False,)
        if kind != "average" and not is_one_number:
            raise ValueError(
                "This display has no ICE lines for pairs or categories. Give those "
                "kind='average'."
            )


def _target_place(provenance: Provenance, target: Hashable) -> int:
    if len(provenance.outputs) == 1:
        return 0
    if target not in provenance.outputs:
        raise ValueError(
            f"target must be one of the model's outputs {list(provenance.outputs)}, "
            f"not {target!r}."
        )
    return provenance.outputs.index(target)


def _deciles(inspector: Inspector, place: int) -> Array:
    feature = inspector.feature(place)
    column = feature.decode(inspector.study.table.values(feature)).astype(float)
    present = np.sort(column[np.isfinite(column)])
    # Ranks have no ties, on which scikit-learn would refuse to make a grid.
    ranks = np.arange(len(present), dtype=float)
    ends = make_sklearn_grid(ranks, resolution=2, percentiles=(0.1, 0.9))
    return np.interp(np.linspace(ends[0], ends[-1], 9), ranks, present)
