"""SHAP values."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from effectscope.curves.dependence import Scatter, smooth
from effectscope.curves.records import Curve, PerOutput
from effectscope.curves.smoothers import Smoothing, SmoothingFunction, smoothing_of
from effectscope.data import Lookup, ModelColumns, Table, read_table
from effectscope.data.subgroups import subgroups_for
from effectscope.results import paragraph, tables
from effectscope.results.base import Result
from effectscope.results.dependence import dependence_of_values
from effectscope.results.effects import Effects
from effectscope.results.frames import ranked, stack, tidy
from effectscope.results.paragraph import Account
from effectscope.results.reasons import counts_rows, position_of, reasons_frame
from effectscope.stats.bootstrap import Bootstrap
from effectscope.support.checks import whole_number
from effectscope.support.threads import Runner
from effectscope.support.typing import Array, ArrayLike, FeatureKey, FeatureKeys, Kind

if TYPE_CHECKING:
    import shap
    from matplotlib.figure import Figure

    from effectscope.plots.settings import Letters, Size, UserAxes

_SHOWN_PAIRS = 4  # fill a small figure


@dataclass(frozen=True, eq=False, repr=False)
class Attributions(Result):
    """SHAP values: `base` plus a row's `values` is the model's output for it.

    Attributes
    ----------
    values : ndarray
        Rows by features, and by outputs where there are several.
    base : float or ndarray
        The model's baseline. A value of zero means "as the baseline", not "no effect".
        With an offset, or from cross-validation, it has a first axis of rows.
    features : list of str
        The features' names.
    kinds : list of str
        The features' kinds.
    data : DataFrame
        The rows explained, one column for each feature, under the table's index.
    definition : {"path", "interventional"}
        Whether they come from the trees' training cover, or from background rows.
    weights : ndarray or None
        The rows' case weights, times any exposure.
    groups : ndarray or None
        A code for each row's group, by which `dependence` resamples.
    interactions : ndarray or None
        Rows by features by features, if asked for. Each row of a matrix sums to that
        feature's value.
    errors : ndarray or None
        The standard errors of estimated values. They cover the background's part too.
    training_rows : int or None
        The rows that the model was fitted on. None stands for the rows explained.
    seed, n_jobs, progress
        The Explainer's, which `dependence` uses.

    Examples
    --------
    >>> import pandas as pd
    >>> import effectscope as es
    >>> X = pd.DataFrame({"dose": [0.0, 1.0, 2.0, 3.0, 4.0]})
    >>> shap_values = es.Explainer(lambda rows: 2 * rows["dose"], X).shap()
    >>> round(shap_values.base + float(shap_values.values[3].sum()), 6)
    6.0
    >>> list(shap_values.dependence())
    ['dose']
    """

    values: Array
    base: PerOutput
    features: list[str]
    kinds: list[Kind]
    data: pd.DataFrame
    definition: Literal["path", "interventional"]
    weights: Array | None = None
    interactions: Array | None = None
    errors: Array | None = None
    training_rows: int | None = None
    seed: int = 0
    n_jobs: int | None = -1
    progress: bool | None = None
    groups: Array | None = None

    @property
    def base_of_rows(self) -> Array:
        """Each row's `base`, whether or not they differ."""
        n_rows, _, *outputs = self.values.shape
        return np.broadcast_to(self.base, (n_rows, *outputs))

    def dependence(
        self,
        features: FeatureKeys = None,
        *,
        span: float | None = None,
        robust: int = 0,
        smoother: SmoothingFunction | None = None,
        centered: bool | None = None,
        bands: bool | Bootstrap | None = None,
        color: FeatureKey = None,
        by: ArrayLike = None,
    ) -> Effects:
        """These values against their features, each with a smooth curve.

        Parameters
        ----------
        features : str or list, optional
            By default all.
        span, robust, smoother, centered, bands, color
            As for `Explainer.dependence`. Bands cannot refit, as there is no model.
        by : name or array-like, optional
            A feature, or an array with an entry for each row of `data`. Each of its
            subgroups gets a curve.

        Returns
        -------
        Effects
        """
        held = self._in_memory
        table = held._table()
        lookup = Lookup(table, list(held.features))
        smoothing = smoothing_of(
            lookup,
            span=span,
            robust=robust,
            smoother=smoother,
            centered=centered,
            bands=bands,
            color=color,
            by=subgroups_for(by, lookup, table, held.data),
        )
        return dependence_of_values(
            held.provenance,
            table,
            held.provenance.by_output(held.values),
            lookup.singles(features, "dependence"),
            smoothing,
            training_rows=held.training_rows or held.provenance.rows,
            runner=Runner(held.n_jobs, held.progress),
            seed=held.seed,
        )

    def mean_absolute(self) -> Array:
        """Each feature's weighted mean absolute value."""
        means = np.average(np.abs(self.values), axis=0, weights=self.weights)
        return np.asarray(means)

    def to_frame(self) -> pd.DataFrame:
        """The values as a long table.

        Returns
        -------
        DataFrame
            `row` (a position in `data`), `feature`, `x` and `shap`. Where the values
            were estimated, also `error`. If the table has an index of its own, each
            line stands under its row's label.
        """
        return self._frame(slice(None))

    def reasons(self, k: int = 4) -> pd.DataFrame:
        """For each row, the features that push its output up most.

        Parameters
        ----------
        k : int, default=4
            The most to give. A row has fewer where fewer features push its output up.

        Returns
        -------
        DataFrame
            `rank` from 1, `feature`, its `value` and its `shap`, under the row's own
            index. For classes, times or several outputs, `output` names the one that
            is pushed up. Numbers that stand beside levels are text in `value`, and
            numbers in `value_number`.

        Examples
        --------
        >>> import pandas as pd
        >>> import effectscope as es
        >>> X = pd.DataFrame({"debt": [1, 9], "age": [50, 30]}, index=["Ann", "Bo"])
        >>> es.Explainer(lambda X: X["debt"] + X["age"] / 10, X).shap().reasons(1)
             rank feature  value  shap
        Ann     1     age     50   1.0
        Bo      1    debt      9   4.0
        """
        values = self.provenance.by_output(self.values)
        return reasons_frame(values, self.data, whole_number(k, "k"), self.provenance)

    def to_table(self) -> pd.DataFrame:
        """Each feature's mean absolute value as text for a paper, largest first."""
        held = self._in_memory
        sizes = {"size": held.provenance.by_output(held.mean_absolute())}
        frame = ranked("feature", held.features, sizes, "size", held.provenance)
        table = tables.keys(frame, held.provenance)
        heading = f"Mean absolute SHAP value, {held.provenance.quantity}"
        table[heading] = tables.aligned(frame["size"])
        return pd.DataFrame(table)

    def to_shap(self) -> shap.Explanation:
        """The values for shap's own plots.

        Returns
        -------
        shap.Explanation
            Levels and dates are numbers in it, and are displayed as themselves.
        """
        import shap

        columns = zip(self.features, self.kinds, strict=True)
        numbers = [_as_numbers(self.data[name], kind) for name, kind in columns]
        displayed = None
        if set(self.kinds) != {"number"}:
            displayed = self.data.to_numpy(dtype=object)
        output_names = None
        if len(self.outputs) > 1:
            output_names = [str(output) for output in self.outputs]
        return shap.Explanation(
            np.array(self.values),
            base_values=np.array(self.base_of_rows),
            data=np.column_stack(numbers),
            display_data=displayed,
            feature_names=list(self.features),
            output_names=output_names,
        )

    def plot(
        self,
        ax: UserAxes | None = None,
        *,
        kind: Literal["beeswarm", "bar", "waterfall", "interaction"] | None = None,
        row: int | None = None,
        label: Hashable | None = None,
        pairs: FeatureKeys = None,
        top: int | None = 12,
        output: Hashable | None = None,
        size: Size | None = None,
        columns: int | None = None,
        font: str | Sequence[str] | None = None,
        font_size: float | None = None,
        legend: bool = True,
        notes: bool = True,
        letters: Letters = False,
    ) -> Figure:
        """Draw a beeswarm, bars, one row's waterfall, or the interactions of pairs.

        Parameters
        ----------
        ax : Axes or sequence of Axes, optional
            Your own axes, one for each panel. By default a new figure.
        kind : {"beeswarm", "bar", "waterfall", "interaction"}, optional
            By default a waterfall if `row` or `label` is given, interactions if
            `pairs` is, and otherwise a beeswarm. Each output has its own panel.
        row : int, optional
            The waterfall's row, as a position in `data`.
        label : optional
            The waterfall's row, by the table's index.
        pairs : tuple or list of tuples, optional
            Each pair's interaction value is drawn against its first feature, and
            coloured by its second. By default the four strongest pairs. It needs
            `shap(interactions=True)`.
        top : int or None, default 12
            How many of the strongest to show, or None for all.
        output, size, columns, font, font_size, legend, notes, letters
            As for every figure: see `Result.plot`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        from effectscope.results import drawing

        layout = drawing.Layout(
            ax=ax,
            size=size,
            columns=columns,
            font=font,
            font_size=font_size,
            legend=legend,
            notes=notes,
            letters=letters,
        )
        held = self._in_memory
        if label is not None:
            if row is not None:
                raise ValueError("Give `row`, a position, or `label`, but not both.")
            row = position_of(label, held.data.index)
        if kind is None and pairs is not None:
            kind = "interaction"
        if kind == "interaction" and row is None:
            curves = held._interaction_curves(pairs)
            return drawing.shap_interactions(curves, held.provenance, layout, output)
        if pairs is not None:
            raise ValueError("pairs belongs to kind='interaction', of all the rows.")
        return drawing.attributions(
            held, layout, kind=kind, row=row, top=top, output=output
        )

    def _interaction_curves(self, pairs: FeatureKeys) -> list[Curve]:
        """Each pair's whole interaction against one feature, coloured by the other."""
        if self.interactions is None:
            raise ValueError(
                "These SHAP values have no interactions. Use shap(interactions=True)."
            )
        joint = self.provenance.by_output(self.interactions)
        table = self._table()
        lookup = Lookup(table, list(self.features))
        terms = lookup.terms(self._strongest_pairs(joint) if pairs is None else pairs)
        curves: list[Curve] = []
        for term in terms:
            if len(term) != 2:
                raise ValueError(f"pairs must be tuples of two features: {pairs!r}.")
            first, second = (table.features.index(feature) for feature in term)
            # The matrix holds half of it on each side of the diagonal.
            values = 2 * joint[:, first, [second]]
            runner = Runner(self.n_jobs, self.progress)
            scatter = Scatter(table, term[:1], values, len(table), runner, self.seed)
            curves += smooth(scatter, Smoothing(centered=False, color=term[1]))
        return curves

    def _strongest_pairs(self, joint: Array) -> list[tuple[str, str]]:
        if len(self.features) < 2:
            raise ValueError("An interaction needs at least two features.")
        sizes = np.average(np.abs(joint), axis=0, weights=self.weights).sum(axis=-1)
        places = sorted(combinations(range(len(sizes)), 2), key=lambda at: -sizes[at])
        pairs = []
        for first, second in places[:_SHOWN_PAIRS]:
            names = (self.features[first], self.features[second])
            # The one with fewer values is the easier to read as colours.
            by_values = sorted(names, key=lambda name: -self.data[name].nunique())
            pairs.append((by_values[0], by_values[1]))
        return pairs

    def _table(self) -> Table:
        table = read_table(self.data, ModelColumns())
        return replace(table, weights=self.weights, groups=self.groups)

    @property
    def _in_memory(self) -> Attributions:
        """The values that figures and curves are made from."""
        return self

    def _frame(self, rows: slice) -> pd.DataFrame:
        data = self.data.iloc[rows]
        positions = np.arange(len(data))
        frames = []
        for place, name in enumerate(self.features):
            keys = {"row": positions, "feature": name, "x": data[name].to_numpy()}
            numbers = {"shap": self.values[rows, place]}
            if self.errors is not None:
                numbers["error"] = self.errors[rows, place]
            frames.append(tidy(keys, numbers, self.provenance))
        frame = stack(frames)
        if counts_rows(data.index):  # `row` says it all
            return frame
        return frame.set_axis(data.index[frame["row"]])

    def _for_file(self) -> pd.DataFrame:
        frame = self.to_frame()
        if counts_rows(self.data.index):
            return frame
        names = []
        for level, name in enumerate(frame.index.names):
            if name is None or name in frame:
                name = f"label_{level}" if frame.index.nlevels > 1 else "label"
            names.append(name)
        return frame.reset_index(names=names)

    def _preview(self) -> pd.DataFrame:
        return self._in_memory._frame(slice(1))

    def _remarks(self) -> tuple[str, ...]:
        return ('Zero is the baseline, `base`, not "no effect".', *self.notes)

    def _account(self) -> Account:
        features = paragraph.of_features(self.features, self.provenance)
        details = []
        if self.errors is not None:
            details.append("They were estimated by sampling, with standard errors.")
        if self.interactions is not None:
            details.append("Each was split into main effects and interactions.")
        return Account(f"{paragraph.SHAP_VALUES[self.definition]} {features}", details)

    def _summary(self) -> str:
        return f"{self.definition} SHAP values of {len(self.features)} features"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LazyAttributions(Attributions):
    """SHAP values of a Dask table, which are not computed until asked for.

    `values` and `data` are Dask collections.

    Attributes
    ----------
    sample : Attributions
        The values of a seeded sample of rows, in memory. `plot` and `dependence` use
        these, and say so. `Explainer.dependence` uses every row.
    """

    sample: Attributions

    def to_frame(self) -> pd.DataFrame:
        """Refused, as the values may not fit in memory."""
        raise ValueError(
            "These values are a Dask array. "
            "Store `.values` with Dask, or use `.sample.to_frame()`."
        )

    def reasons(self, k: int = 4) -> pd.DataFrame:
        """Refused, as the values may not fit in memory."""
        raise ValueError(
            "These values are a Dask array. For the reasons of some rows, "
            "use `Explainer.shap(rows).reasons()` with a pandas frame of them."
        )

    def to_shap(self) -> shap.Explanation:
        """Refused, as shap takes no Dask array."""
        raise ValueError(
            "These values are a Dask array, which shap cannot draw. "
            "Use `.sample.to_shap()`."
        )

    @property
    def _in_memory(self) -> Attributions:
        return self.sample


def _as_numbers(column: pd.Series, kind: Kind) -> Array:
    """Numbers as they are, dates as days since the first, and levels as codes."""
    if kind == "number":
        return column.to_numpy(dtype=float, na_value=np.nan)
    if kind == "date":
        days = (column - column.min()) / pd.Timedelta(days=1)
        return days.to_numpy(dtype=float, na_value=np.nan)
    codes = column.astype("category").cat.codes.to_numpy()
    return np.where(codes < 0, np.nan, codes)
