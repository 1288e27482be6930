"""The public face: each method checks its arguments and calls one in `methods`."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Self

from effectscope.curves.smoothers import smoothing_of
from effectscope.data import Data, Lookup, Table, arguments
from effectscope.data.reading import read_like
from effectscope.data.subgroups import Subgroups, subgroups_for
from effectscope.engines import Engines
from effectscope.execution.cross_validation import NO_NEW_ROWS, CrossValidation
from effectscope.execution.held_out import HeldOut, check_held_out
from effectscope.execution.keeping import Kept
from effectscope.execution.loading import load_rows, to_data
from effectscope.execution.reading import ReadOptions
from effectscope.execution.study import BUDGET, Study
from effectscope.execution.training import Training
from effectscope.methods import (
    ale,
    compare,
    importance,
    interactions,
    lime,
    marginal,
    pdp,
    shap,
)
from effectscope.methods.common.level_names import LevelNames, read_level_names
from effectscope.methods.common.recording import name_of, recorded, versions
from effectscope.models import Model, adapt, survival
from effectscope.models.averaging import adapt_any, unpack_folds
from effectscope.models.columns import check_recorded_names
from effectscope.models.count_totals import check_count_total
from effectscope.models.linking import LinkName, with_link
from effectscope.models.offsets import check_offsets
from effectscope.models.outputs import output_kind_of, scale_for, unit_kind_of, unit_of
from effectscope.results import (
    Attributions,
    Comparison,
    Effects,
    Evidence,
    Interactions,
    Provenance,
    Regions,
    Significance,
    Surrogate,
)
from effectscope.stats.bootstrap import Bootstrap
from effectscope.support.checks import is_whole_number, whole_number
from effectscope.support.threads import Runner
from effectscope.support.typing import (
    Array,
    ArrayLike,
    FeatureKey,
    FeatureKeys,
    Scale,
    UserTable,
)

Points = int | Mapping[FeatureKey, int | ArrayLike] | None
Bands = bool | Bootstrap | None
Labelled = Data | tuple[ArrayLike, ...]


class Explainer:
    """A fitted model and the rows on which to explain it.

    In every method, `features` is a name, a position or a list of these. A tuple is a
    pair, and `None` is every feature.

    An Explainer never changes the model or the data, and no result depends on the
    order of calls or on `n_jobs`. Later edits of the table change no answer, and a
    model that has been fitted again is refused.

    Parameters
    ----------
    model : estimator, callable or list
        A fitted estimator, Pipeline, search or booster, or a function from a table to
        predictions. A list of these stands for their mean, on the scale asked for.
    X : table
        A pandas, polars, pyarrow, numpy, scipy sparse or Dask table. The model
        receives the same kind, with columns aligned by name to those it was fitted on.
        Unnamed columns are `x0`, `x1`, ...
    y : array-like or name, optional
        The targets, for permutation importance and observed means. Like `weights`,
        `groups`, `exposure` and `offset`, it may name a column of `X`. That column is
        then a feature only if the model records it as one.
    output : label, optional
        The class or output to explain. By default the positive class of a binary
        model, and otherwise all.
    scale : {"response", "link"}, optional
        The response is the prediction or probability, and the link is the model's
        margin, such as log-odds. The default is the response, except that SHAP,
        `compare`, `interactions`, `regions` and the ALE of a pair use the link where
        the model has one.
    times : number or list, optional
        For a survival model: the outputs are the probability of the event by each of
        these times. Without it, the output is the risk score or the predicted time.
    link : {"logit", "log"}, optional
        Gives a link scale to a model or function that has none of its own.
    outcome : str, optional
        What figures and sentences call the output, such as "30-day mortality".
    weights : array-like or name, optional
        Case weights, used by every mean, quantile and count.
    groups : array-like or name, optional
        Which rows belong together, such as a hospital's or a patient's. Every
        resample, fold and test then takes whole groups.
    exposure : array-like or name, optional
        Time at risk, for a model with a log link. Curves are per unit of exposure,
        with rows weighted by it, and `y` is a count.
    offset : array-like or name, optional
        What is added to each row's margin, in every prediction.
    categorical : list, optional
        Numeric columns to treat as levels. Text, category and boolean columns always
        are, as are numbers that the model takes as levels.
    one_hot : dict, optional
        Dummy columns that are one feature: `{"colour": ["is_red", "is_blue"]}`.
    labels : dict, optional
        Display names for figures: `{"chol": "Cholesterol (mg/dl)"}`.
    level_names : dict, optional
        Display names for coded levels: `{"sex": {0: "female", 1: "male"}}`.
    train : tuple or Data, optional
        For refits, what the model was fitted on: `(X_train, y_train)`, with its
        weights third if it had any. It takes its groups, exposure and offset from
        columns of the same names, or from the Explainer if its table is `X`.
    fit : callable, optional
        For refits, a function `(X, y, weights)` that returns a new model. By default
        the model is cloned. It also receives `exposure=` or `offset=`, if given.
    sample : int or float, optional
        Use a seeded sample of this many rows, or of this fraction. `1.0` also lifts
        the budgets that keep slow methods to some of the rows.
    n_jobs : int, default=-1
        The number of cores, or -1 for all.
    seed : int, default=0
        The source of every random choice.
    progress : bool, optional
        Whether to show progress. By default it shows on a terminal or in a notebook,
        once a job has run for two seconds.

    Examples
    --------
    >>> from sklearn.datasets import load_diabetes
    >>> from sklearn.linear_model import Ridge
    >>> import effectscope as es
    >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
    >>> ex = es.Explainer(Ridge().fit(X, y), X, y)
    >>> ex.importance().top(2)
    ['bmi', 's5']
    """

    def __init__(
        self,
        model: object,
        X: UserTable,
        y: ArrayLike = None,
        *,
        output: object = None,
        scale: Scale | None = None,
        times: ArrayLike = None,
        link: LinkName | None = None,
        outcome: str | None = None,
        weights: ArrayLike = None,
        groups: ArrayLike = None,
        exposure: ArrayLike = None,
        offset: ArrayLike = None,
        categorical: FeatureKeys = None,
        one_hot: Mapping[str, FeatureKeys] | None = None,
        labels: Mapping[FeatureKey, str] | None = None,
        level_names: LevelNames | None = None,
        train: Labelled | None = None,
        fit: Callable[..., object] | None = None,
        sample: float | None = None,
        n_jobs: int | None = -1,
        seed: int = 0,
        progress: bool | None = None,
    ) -> None:
        data = Data(X, y, weights, groups, exposure, offset)
        validation = None
        if isinstance(model, CrossValidation):
            validation, model = model, model.models
        model = unpack_folds(model)
        adapted = adapt_any(
            model, lambda own: with_link(adapt(own, data.shifted), link)
        )
        adapted = check_recorded_names(adapted, X, data.columns)
        self._given = importance.Given.of(model, data.resolved().y)
        self._outcome = None if outcome is None else str(outcome)
        self._runner = Runner(n_jobs, progress)
        self._seed = whole_number(seed, "seed", least=0)

        options = ReadOptions(
            expected=adapted.expected,
            categorical=arguments.listed(categorical),
            one_hot=one_hot,
        )
        self._rows = load_rows(
            data, model=adapted, options=options, sample=sample, seed=seed
        )
        self._fold_notes: list[str] = []
        self._validation = validation
        if validation is not None:
            self._rows, self._fold_notes = validation.restrict(self._rows)
        self._table = self._rows.table
        # A sample of some rows never costs more than no sample would.
        every_row = sample is not None and self._rows.used == len(self._rows.whole)
        self._budget = None if every_row else BUDGET
        self._lookup = Lookup(self._table, self._rows.labels)
        self._labels = {
            self._lookup.feature(key).name: str(label)
            for key, label in (labels or {}).items()
        }
        self._level_names = read_level_names(level_names, self._lookup)
        self._training = self._read_training(train, fit)

        self._baseline_notes: tuple[str, ...] = ()
        if times is not None:
            if link is not None:
                raise ValueError("times cannot be combined with link. Leave one out.")
            adapted = self._at_times(adapted, times)

        self._engines = Engines.of(adapted, self._table, output)
        checked = self._engines.model
        check_offsets(checked, self._table)
        check_count_total(checked, self._table)
        self._scale = scale_for(checked, scale)
        self._additive_scale = scale_for(checked, scale, additive=True)
        # A loss is a function of the response, whatever the scale of the curves.
        self._scoring_scale = scale_for(checked, None)
        self._studies: dict[Scale, Study] = {}

    @classmethod
    def from_cv(
        cls,
        scores: Mapping[str, Any],
        X: UserTable,
        y: ArrayLike = None,
        **options: Any,
    ) -> Self:
        """Explain each row by the model that did not see it.

        Folds share one grid, and each is centred on its own, so SHAP values have a
        `base` for each row. A row tested several times is averaged, and one never
        tested is left out, with a note.

        Parameters
        ----------
        scores : dict
            What `cross_validate(..., return_estimator=True, return_indices=True)`
            returns.
        X : table
            The table that `cross_validate` was given, in the same order.
        y : array-like, optional
            The targets.
        **options
            Any other arguments of `Explainer`.

        Returns
        -------
        Explainer

        Examples
        --------
        >>> from sklearn.datasets import load_diabetes
        >>> from sklearn.linear_model import Ridge
        >>> from sklearn.model_selection import cross_validate
        >>> import effectscope as es
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> scores = cross_validate(
        ...     Ridge(), X, y, return_estimator=True, return_indices=True
        ... )
        >>> es.Explainer.from_cv(scores, X, y).importance().top(2)
        ['bmi', 's5']
        """
        return cls(CrossValidation.of(scores, X), X, y, **options)

    @property
    def features(self) -> list[str]:
        """The names of the features."""
        return [feature.name for feature in self._table.features]

    def __repr__(self) -> str:
        model = type(self._engines.model.estimator).__name__
        size = f"{self._rows.used:,} rows, {len(self.features)} features"
        members = self._engines.model.members
        subject = f"{len(members)} models" if members else f"a {model}"
        return f"<Explainer of {subject}: {size}>"

    @recorded
    def ale(
        self,
        features: FeatureKeys = None,
        *,
        bins: Points = None,
        bands: Bands = None,
        by: ArrayLike = None,
    ) -> Effects:
        """Accumulated local effects: how the output moves with each feature.

        Each row is moved only a little, so correlated features do no harm. A pair
        gives its pure interaction, with both main effects removed. A result has one
        scale, so a call with any pair defaults to the link for all of its panels.

        Parameters
        ----------
        features : name, tuple or list, optional
            Single features and pairs. By default every feature.
        bins : int or dict, optional
            A count of quantile bins, or `{feature: edges}`. By default 40, or 10 a
            side for pairs, with more detail where a bin would be wide.
        bands : bool or Bootstrap, optional
            `True` gives a 95% band for this model. A `Bootstrap` gives other kinds.
        by : name or array-like, optional
            Gives a curve for each subgroup, on shared points and by default on the
            link scale. It is a feature, another column of `X`, or an array. A number
            is cut at its quartiles, and missing values are a subgroup.

        Returns
        -------
        Effects
            A curve for each feature and a surface for each pair. Each averages zero
            over the rows.

        References
        ----------
        Apley and Zhu (2020), "Visualizing the effects of predictor variables in black
        box supervised learning models", JRSS B 82(4).

        Examples
        --------
        >>> import pandas as pd
        >>> import effectscope as es
        >>> X = pd.DataFrame({"dose": [0.0, 1.0, 2.0], "age": [30, 50, 40]})
        >>> ex = es.Explainer(lambda X: 3 * X["dose"] + X["age"], X)
        >>> ex.ale("dose")["dose"].effect
        array([-3.,  0.,  3.])
        """
        terms = self._lookup.terms(features)
        resolution = self._lookup.resolution(bins, "bins")
        paired = [len(term) == 2 for term in terms]
        scale = self._additive_scale if any(paired) else self._scale_by(by)
        study = self._study(scale)
        if scale != self._scale and any(paired) and not all(paired):
            note = "The single features are on the link scale, as the pairs are."
            study = replace(study, provenance=study.provenance.noting(note))
        bootstrap = arguments.bootstrap(bands)
        return ale.ale(study, terms, resolution, bootstrap, self._subgroups(by))

    @recorded
    def pdp(
        self,
        features: FeatureKeys = None,
        *,
        grid: Points = None,
        percentiles: tuple[float, float] | None = None,
        centered: bool = False,
        bands: Bands = None,
        by: ArrayLike = None,
    ) -> Effects:
        """Partial dependence: the mean output with every row set to each grid value.

        Where features are correlated, this asks the model about rows that could not
        exist. `ale` does not.

        Parameters
        ----------
        features : name, tuple or list, optional
            Single features and pairs. By default every feature.
        grid : int or dict, optional
            A count of points, or `{feature: values}`. By default 50, or 20 a side for
            pairs.
        percentiles : tuple of float, optional
            Two shares, such as `(0.05, 0.95)`, between which to take even steps. By
            default the grid runs from the 0.5th percentile to the 99.5th, and is
            denser where the rows are.
        centered : bool, default=False
            Whether to start each curve at zero. With `by`, each averages zero over the
            pooled rows instead.
        bands : bool or Bootstrap, optional
            As in `ale`.
        by : name or array-like, optional
            As in `ale`.

        Returns
        -------
        Effects
            A curve for each feature and a surface for each pair.

        References
        ----------
        Friedman (2001), "Greedy function approximation: a gradient boosting machine",
        Annals of Statistics 29(5).

        Examples
        --------
        >>> import pandas as pd
        >>> import effectscope as es
        >>> X = pd.DataFrame({"dose": [0.0, 1.0, 2.0], "age": [30, 50, 40]})
        >>> ex = es.Explainer(lambda X: 3 * X["dose"] + X["age"], X)
        >>> ex.pdp("dose", grid={"dose": [0, 10]})["dose"].effect
        array([40., 70.])
        """
        terms = self._lookup.terms(features)
        resolution = self._lookup.resolution(grid, "grid")
        limits = arguments.grid_range(percentiles)
        bootstrap = arguments.bootstrap(bands)
        study = self._study(self._scale_by(by))
        subgroups = self._subgroups(by)
        return pdp.pdp(
            study, terms, resolution, limits, bool(centered), bootstrap, subgroups
        )

    @recorded
    def ice(
        self,
        features: FeatureKeys = None,
        *,
        grid: Points = None,
        percentiles: tuple[float, float] | None = None,
        rows: float | None = 100,
        centered: bool = False,
        color: FeatureKey = None,
    ) -> Effects:
        """Individual conditional expectation: single rows' lines, beside the PDP.

        Parameters
        ----------
        features : name or list, optional
            By default every feature.
        grid : int or dict, optional
            As in `pdp`.
        percentiles : tuple of float, optional
            As in `pdp`.
        rows : int, float or None, default=100
            How many lines: a count, a fraction, or `None` for all.
        centered : bool, default=False
            Whether to start each line at zero.
        color : name, optional
            A feature by which to colour the lines.

        Returns
        -------
        Effects
            Each curve's `effect` is the PDP of all rows, and its `lines` are a seeded
            sample's.

        References
        ----------
        Goldstein, Kapelner, Bleich and Pitkin (2015), "Peeking inside the black box",
        Journal of Computational and Graphical Statistics 24(1).

        Examples
        --------
        >>> import pandas as pd
        >>> import effectscope as es
        >>> X = pd.DataFrame({"dose": [0.0, 1.0], "age": [30, 50]})
        >>> ex = es.Explainer(lambda X: X["dose"] * X["age"], X)
        >>> ex.ice("dose")["dose"].lines
        array([[ 0., 30.],
               [ 0., 50.]])
        """
        chosen = self._lookup.singles(features, "ice")
        resolution = self._lookup.resolution(grid, "grid")
        n_lines = arguments.row_count(rows, "rows", self._rows.used)
        partner = None if color is None else self._lookup.feature(color)
        limits = arguments.grid_range(percentiles)
        return pdp.ice(
            self._study(), chosen, n_lines, resolution, bool(centered), partner, limits
        )

    @recorded
    def marginal(
        self,
        features: FeatureKeys = None,
        *,
        bins: Points = None,
        bands: Bands = None,
        by: ArrayLike = None,
    ) -> Effects:
        """The M plot: the mean output of the rows in each bin, left as they are.

        It shows what goes with a feature, so it includes the effects of the features
        that are correlated with it.

        Parameters
        ----------
        features : name or list, optional
            By default every feature.
        bins : int or dict, optional
            As in `ale`.
        bands : bool or Bootstrap, optional
            As in `ale`.
        by : name or array-like, optional
            As in `ale`, but on the Explainer's own scale.

        Returns
        -------
        Effects
            Where `y` was given, each curve's `observed` is its mean in each bin.

        References
        ----------
        Apley and Zhu (2020), as for `ale`.

        Examples
        --------
        >>> import pandas as pd
        >>> import effectscope as es
        >>> X = pd.DataFrame({"ward": ["a", "a", "b"], "age": [30, 50, 70]})
        >>> ex = es.Explainer(lambda X: X["age"], X)
        >>> ex.marginal("ward")["ward"].effect
        array([40., 70.])
        """
        chosen = self._lookup.singles(features, "marginal")
        resolution = self._lookup.resolution(bins, "bins")
        bootstrap = arguments.bootstrap(bands)
        subgroups = self._subgroups(by)
        return marginal.marginal(
            self._study(), chosen, resolution, bootstrap, subgroups
        )

    def shap(
        self,
        X: UserTable = None,
        *,
        background: UserTable = None,
        interactions: bool = False,
    ) -> Attributions:
        """SHAP values: each feature's share of each row's output.

        Trees give exact path-dependent values, or interventional ones over every row
        of a background. Other models give interventional values, by default against
        the Explainer's rows. Where exact ones cost too much they are estimated, and
        `errors` has their standard errors.

        Parameters
        ----------
        X : table or Data, optional
            The rows to explain. By default the Explainer's.
        background : table, optional
            The rows that stand in for an unknown feature.
        interactions : bool, default=False
            Whether to split each value among pairs of features too.

        Returns
        -------
        Attributions
            Its `base` plus a row's `values` is that row's output. With an offset,
            `base` includes it, and so has an entry for each row.

        References
        ----------
        Lundberg et al. (2020), "From local explanations to global understanding with
        explainable AI for trees", Nature Machine Intelligence 2.

        Examples
        --------
        >>> import pandas as pd
        >>> import effectscope as es
        >>> X = pd.DataFrame({"dose": [0.0, 2.0], "age": [30, 50]})
        >>> shap = es.Explainer(lambda X: 3 * X["dose"] + X["age"], X).shap()
        >>> shap.base, shap.values[1].round(9)
        (43.0, array([ 3., 10.]))
        """
        study = self._study(self._additive_scale)
        rows = study.table
        if X is not None:
            self._check_takes_new_rows()
            rows = self._rows.unlabelled(X, "X")
        if background is not None:
            background = read_like(background, rows, "background")
        plan, study = shap.plan_for_rows(study, rows, background, interactions)
        return shap.attributions(study, plan, interactions)

    @recorded
    def dependence(
        self,
        features: FeatureKeys = None,
        *,
        span: float | None = None,
        robust: int = 0,
        smoother: Callable[[Array, Array], ArrayLike] | None = None,
        centered: bool | None = None,
        bands: Bands = None,
        color: FeatureKey = None,
        by: ArrayLike = None,
    ) -> Effects:
        """SHAP values against their feature, with a smooth curve through them.

        Zero is an average prediction, not "no effect".

        Parameters
        ----------
        features : name or list, optional
            By default every feature.
        span : float, optional
            The share of rows in the LOWESS window. By default it suits the curve, and
            only crossings that stand out are thresholds. `span=2/3, robust=3` is the
            recipe that papers use, with every crossing.
        robust : int, default=0
            The number of passes that discount outliers.
        smoother : callable, optional
            Your own function from sorted `(x, y)` to the fitted `y`.
        centered : bool, optional
            Whether zero is the mean over the explained rows, rather than the SHAP
            values' own base. By default it is, unless `span` is given.
        bands : bool or Bootstrap, optional
            As in `ale`.
        color : name or "auto", optional
            A feature by which to colour the points. `"auto"` takes the one that
            interacts most.
        by : name or array-like, optional
            As in `ale`.

        Returns
        -------
        Effects
            Its `thresholds()` gives where each curve crosses zero.

        References
        ----------
        Cleveland (1979), "Robust locally weighted regression and smoothing
        scatterplots", JASA 74(368).

        Examples
        --------
        >>> import pandas as pd
        >>> import effectscope as es
        >>> X = pd.DataFrame({"age": range(20, 81)})
        >>> ex = es.Explainer(lambda X: X["age"] / 10, X)
        >>> ex.dependence("age").thresholds()["threshold"].round().tolist()
        [50.0]
        """
        smoothing = smoothing_of(
            self._lookup,
            span=span,
            robust=robust,
            smoother=smoother,
            centered=centered,
            bands=bands,
            color=color,
            by=self._subgroups(by),
        )
        chosen = self._lookup.singles(features, "dependence")
        return shap.dependence(self._study(self._additive_scale), chosen, smoothing)

    def compare(self, features: FeatureKeys = None) -> Comparison:
        """ALE, PDP, M and SHAP curves of each feature, centred and on one scale.

        Parameters
        ----------
        features : name or list, optional
            By default every feature.

        Returns
        -------
        Comparison
            Each method's curves, and how far the PDP leaves the data.

        Examples
        --------
        >>> import pandas as pd
        >>> import effectscope as es
        >>> X = pd.DataFrame({"age": range(20, 81)})
        >>> list(es.Explainer(lambda X: X["age"] / 10, X).compare("age"))
        ['ALE', 'PDP', 'M plot', 'SHAP']
        """
        chosen = self._lookup.singles(features, "compare")
        return compare.compare(self._study(self._additive_scale), chosen)

    @recorded
    def importance(
        self,
        features: FeatureKeys = None,
        *,
        method: Literal["permutation", "ale", "shap"] | None = None,
        metric: object = None,
        repeats: int = 5,
        multipass: bool = False,
    ) -> Any:  # a union would make every caller narrow it, for the rare dict
        """How much each feature matters.

        Parameters
        ----------
        features : name, list or dict, optional
            By default every feature. For permutation, a tuple is a group that is
            shuffled together, and `{"name": [...]}` names groups.
        method : {"permutation", "ale", "shap"}, optional
            The rise in loss when the feature is shuffled, or how far its ALE curve or
            SHAP values move the output. By default permutation with `y`, else ALE.
        metric : str, callable, list or dict, optional
            Whatever scikit-learn takes as `scoring`, or a function `(y, prediction)`
            that gives a loss. By default the squared error, or a classifier's log loss.
        repeats : int, default=5
            How many shuffles to average.
        multipass : bool, default=False
            Whether to leave the most important feature shuffled, and repeat on the
            rest.

        Returns
        -------
        Importance
            Its `top(k)` gives names to pass as `features`. A list or dict of metrics
            gives a dict of these.

        References
        ----------
        Breiman (2001), "Random forests", Machine Learning 45.

        Examples
        --------
        >>> import pandas as pd
        >>> import effectscope as es
        >>> X = pd.DataFrame({"dose": [0.0, 1.0, 2.0], "age": [30, 50, 40]})
        >>> es.Explainer(lambda X: 3 * X["dose"] + X["age"], X).importance().top(2)
        ['age', 'dose']
        """
        shuffling = metric is not None or multipass
        if method is None:
            method = "permutation" if shuffling or self._table.y is not None else "ale"

        if method == "permutation":
            groups = self._lookup.named_groups(features)
            n_repeats = whole_number(repeats, "repeats")
            study = self._study(self._scoring_scale)
            unseen = self._check_out_of_fold()
            if unseen is not None:
                study = study.on(unseen.table, *unseen.notes)
            return importance.permutation_importance(
                study, groups, metric, n_repeats, multipass, self._given
            )

        if method not in ("ale", "shap"):
            raise ValueError(
                f"method must be 'permutation', 'ale' or 'shap', not {method!r}."
            )
        if shuffling:
            raise ValueError(
                "metric and multipass belong to method='permutation', "
                f"not to {method!r}."
            )
        chosen = self._lookup.singles(features, f"importance by {method}")
        if method == "ale":
            return importance.ale_importance(self._study(), chosen)
        return importance.shap_importance(self._study(self._additive_scale), chosen)

    @recorded
    def interactions(
        self, features: FeatureKeys = None, *, order: int = 2, rows: float | None = 500
    ) -> Interactions:
        """Which features act together, by Friedman's H.

        Parameters
        ----------
        features : list, optional
            Those to combine. By default all, or where that is too costly the
            likeliest, with a note.
        order : {1, 2, 3}, default=2
            2 for pairs, 3 for triples, or 1 for each feature against all others.
        rows : int, float or None, default=500
            The size of the sample. The cost grows with its square.

        Returns
        -------
        Interactions
            The strongest come first. Its `top(k)` gives pairs for `ale` or `pdp`.

        References
        ----------
        Friedman and Popescu (2008), "Predictive learning via rule ensembles", Annals
        of Applied Statistics 2(3).

        Examples
        --------
        >>> import numpy as np
        >>> import effectscope as es
        >>> X = np.random.default_rng(0).normal(size=(50, 3))
        >>> es.Explainer(lambda X: X[:, 0] + X[:, 1] * X[:, 2], X).interactions().top(1)
        [('x1', 'x2')]
        """
        if order not in (1, 2, 3):
            raise ValueError(f"order must be 1, 2 or 3, not {order!r}.")
        if isinstance(features, tuple):  # here a tuple is no pair
            features = list(features)
        chosen = self._lookup.singles(features, "interactions")
        n_rows = arguments.row_count(rows, "rows", self._rows.used)
        study = self._study(self._additive_scale)
        named = features is not None
        return interactions.interactions(study, chosen, order, n_rows, named=named)

    @recorded
    def regions(self, feature: FeatureKey, *, depth: int = 2) -> Regions:
        """Find the subgroups in which a feature's effect differs.

        Parameters
        ----------
        feature : name
            The feature whose effect to split.
        depth : int, default=2
            The most conditions in a subgroup's rule.

        Returns
        -------
        Regions
            Each subgroup's rule and ALE curve. It is empty where the effect is the
            same everywhere.

        References
        ----------
        Herbinger, Bischl and Casalicchio (2022), "REPID: regional effect plots with
        implicit interaction detection", AISTATS.

        Examples
        --------
        >>> import pandas as pd
        >>> import effectscope as es
        >>> X = pd.DataFrame({"dose": range(200), "ward": ["a", "b"] * 100})
        >>> ex = es.Explainer(lambda X: X["dose"] * (X["ward"] == "a"), X)
        >>> sorted(ex.regions("dose").rules)
        ['ward = a', 'ward = b']
        """
        chosen = self._lookup.feature(feature)
        n_conditions = whole_number(depth, "depth")
        return ale.regions(self._study(self._additive_scale), chosen, n_conditions)

    def lime(self, row: int | UserTable) -> Surrogate:
        """Explain one row by a linear model fitted around it.

        Parameters
        ----------
        row : int or table
            A position in `X`, or a table of one row.

        Returns
        -------
        Surrogate
            A condition on each feature, and how much meeting it adds to the output.

        References
        ----------
        Ribeiro, Singh and Guestrin (2016), "Why should I trust you?", KDD.

        Examples
        --------
        >>> import pandas as pd
        >>> import effectscope as es
        >>> X = pd.DataFrame({"dose": range(200), "ward": ["a", "b"] * 100})
        >>> ex = es.Explainer(lambda X: 5.0 * (X["ward"] == "a"), X)
        >>> ex.lime(0).to_frame().loc[0, "condition"]
        'ward = a'
        """
        if not is_whole_number(row):
            self._check_takes_new_rows()
        return lime.lime(self._study(), self._rows.one(row))

    def evidence(
        self,
        features: FeatureKeys = None,
        *,
        by: ArrayLike = None,
        held_out: Data | tuple[ArrayLike, ...] | None = None,
        adjust: FeatureKeys = None,
        breakpoints: int | Mapping[FeatureKey, ArrayLike] | None = None,
    ) -> Evidence:
        """Whether the data show an effect of each feature, and where it turns.

        The outcome is regressed on the feature, adjusted for the other features and
        their interactions. The model's predictions are among the controls. Those must
        be for rows that it has not seen, so this takes five fits in all on `train`, or
        none with `held_out`, `from_cv` or `adjust`. A feature that acts only through an
        interaction has no effect here.

        Parameters
        ----------
        features : name, list or dict, optional
            By default every feature. A dict such as `{"size": ["area", "rooms"]}`
            gives one joint test for each named group.
        by : name or array-like, optional
            A feature, another column, or an array with an entry for each tested row.
            Each of its subgroups gets a curve, and `p_difference` compares them.
        held_out : Data or tuple, optional
            `(X_test, y_test)`: rows that the model was not fitted on, to use in place
            of `train`.
        adjust : list of names, optional
            The only covariates to adjust for, or `[]` for none. They may be any of the
            table's columns. The model then plays no part in the tests, and without
            `train` or `held_out` they use the Explainer's own rows.
        breakpoints : int or dict, optional
            Fit a segmented line: with so many changes of slope for every number, up to
            4, or at the positions in `{feature: [positions]}`. By default the data
            choose each shape.

        Returns
        -------
        Evidence
            The tests, the landmarks and the adjusted curves, with 95% confidence
            intervals.

        References
        ----------
        Belloni, Chernozhukov and Hansen (2014), "Inference on treatment effects after
        selection among high-dimensional controls", Review of Economic Studies 81(2).

        Examples
        --------
        >>> import numpy as np
        >>> from sklearn.linear_model import Ridge
        >>> import effectscope as es
        >>> X = np.random.default_rng(0).normal(size=(300, 3))
        >>> y = X[:, 0] + np.random.default_rng(2).normal(size=300)
        >>> ex = es.Explainer(Ridge().fit(X, y), X, train=(X, y), progress=False)
        >>> ex.evidence().to_frame()["shape"].tolist()
        ['line', 'none', 'none']
        """
        from effectscope.methods.evidence import arguments, assess_features

        terms = arguments.parse_terms(features, self._lookup)
        covariates = arguments.parse_adjust(adjust, self._lookup)
        requests = arguments.parse_breakpoints(breakpoints, self._lookup, terms)
        rows = self._read_held_out(held_out)
        if rows is None and self._training is None and covariates is not None:
            rows = self._get_labelled_rows()
        return assess_features(
            self._study(),
            terms,
            by=by,
            held_out=rows,
            adjust=covariates,
            breakpoints=requests,
        ).evidence

    def significance(
        self, features: FeatureKeys = None, *, refits: int | None = None
    ) -> Significance:
        """The size of each feature's ALE, with the p-value of `evidence`.

        It needs `train`.

        Parameters
        ----------
        features : name or list, optional
            By default every feature.
        refits : int, optional
            The most fits to use, besides the check of refits. It needs only five.

        Returns
        -------
        Significance
            The most significant features come first.
        """
        from effectscope.methods.evidence import significance

        chosen = self._lookup.singles(features, "significance")
        if refits is not None:
            refits = whole_number(refits, "refits")
        return significance(self._study(), chosen, refits=refits)

    def report(
        self,
        path: str | os.PathLike[str],
        features: FeatureKeys = None,
        *,
        top: int = 10,
        refits: int | None = None,
        held_out: Labelled | None = None,
        title: str | None = None,
        notes: str | Iterable[str] | None = None,
    ) -> Path:
        """Write a page about the model, as one HTML file that needs no network.

        Parameters
        ----------
        path : str or path
            Where to write it.
        features : list, optional
            By default every feature.
        top : int, default=10
            How many features to show in depth.
        refits : int, optional
            The most fits of the model to make, where `train` is given; 0 for none.
            Testing the findings on those rows takes at least six.
        held_out : tuple or Data, optional
            `(X_test, y_test)`, with any weights third, for the fit and for testing
            the findings.
        title : str, optional
            The page's heading.
        notes : str or list of str, optional
            Sentences of your own for its opening.

        Returns
        -------
        Path
            The file.
        """
        from effectscope.report import Request, write_report

        rows = self._read_held_out(held_out)
        if refits is not None:
            refits = whole_number(refits, "refits", least=0)
        scales = dict.fromkeys([self._scale, self._scoring_scale, self._additive_scale])
        request = Request(
            studies=[self._study(scale) for scale in scales],
            held_out=rows,
            features=self._lookup.singles(features, "report"),
            top=whole_number(top, "top"),
            refits=refits,
            title=title,
            notes=tuple(str(note) for note in arguments.listed(notes)),
        )
        return write_report(path, request)

    def _read_held_out(self, held_out: Labelled | None) -> HeldOut | None:
        """Return the rows of `held_out`, or else any that cross-validation tested."""
        if held_out is None:
            return self._check_out_of_fold()
        data = to_data(held_out, "held_out")
        if self._rows.lacks_weights(data, "held_out"):
            raise ValueError(
                "The Explainer has weights, but held_out lacks them. "
                "Pass held_out=(X, y, weights)."
            )
        rows = self._rows.labelled(data, "held_out")
        # Every row of cross-validation was a training row of most of its models.
        if self._table.folds is not None:
            return check_held_out(rows, self._table)
        if self._training is not None:
            return check_held_out(rows, self._training.table)
        return HeldOut(rows)

    def _get_labelled_rows(self) -> HeldOut | None:
        """Return all of the Explainer's rows, if they are in memory with outcomes."""
        table = self._rows.whole
        if not isinstance(table, Table) or table.y is None:
            return None
        return HeldOut(table, description="rows of X")

    def _check_out_of_fold(self) -> HeldOut | None:
        """Return the rows with outcomes that cross-validation's models did not see."""
        if self._validation is None or self._table.y is None:
            return None
        return self._validation.check_held_out(self._rows)

    def _check_takes_new_rows(self) -> None:
        if self._table.folds is not None:
            raise ValueError(NO_NEW_ROWS)

    def _read_training(
        self, train: Labelled | None, fit: Callable[..., object] | None
    ) -> Training | None:
        if fit is not None and not callable(fit):
            raise TypeError(
                "fit must be a function (X, y, weights) that returns a fitted model."
            )
        if train is None:
            return None
        data = to_data(train, "train")
        table = self._rows.labelled(data, "train", is_training=True)
        return Training(
            table, fit, lacks_weights=self._rows.lacks_weights(data, "train")
        )

    def _subgroups(self, by: ArrayLike) -> Subgroups | None:
        is_array = not (by is None or isinstance(by, str) or is_whole_number(by))
        if is_array and not isinstance(self._rows.whole, Table):
            raise TypeError(
                "With a Dask table, by must be the name of a column. "
                "Add yours with X.assign(...)."
            )
        return subgroups_for(by, self._lookup, self._table, self._rows.given.X)

    def _scale_by(self, by: ArrayLike) -> Scale:
        """On the response scale, a link alone makes subgroups' curves differ."""
        return self._scale if by is None else self._additive_scale

    def _at_times(self, model: Model, times: ArrayLike) -> Model:
        """Any baseline hazard comes from `train`, or else from all the rows of `X`."""
        rows, name = self._table, "X"
        if self._training is not None:
            rows, name = self._training.table, "train"
        elif isinstance(self._rows.whole, Table):
            rows = self._rows.whole
        rows = rows.with_fit_weights()
        timed = survival.checked_at_times(model, survival.times_of(times), rows)
        self._baseline_notes = survival.baseline_notes(timed, rows, name)
        return timed

    def _study(self, scale: Scale | None = None) -> Study:
        """What a method works on, by default on the Explainer's own scale."""
        if self._studies:
            self._engines.check_unchanged()
        scale = scale or self._scale
        if scale not in self._studies:
            self._studies[scale] = self._new_study(scale)
        return self._studies[scale]

    def _name_row_arguments(self) -> dict[str, str]:
        """Return the column of `weights` and of `groups`, or "" for an array."""
        data = self._rows.given
        arguments = [name for name in ("weights", "groups") if name in data.given]
        return {name: data.named.get(name, "") for name in arguments}

    def _new_study(self, scale: Scale) -> Study:
        model = self._engines.model
        choose = self._engines.choose if self._studies else self._engines.choose_first
        engine, notes, _ = choose(self._table, scale)
        provenance = Provenance(
            scale=scale,
            unit=unit_of(model, scale),
            unit_kind=unit_kind_of(model, scale),
            outputs=self._engines.selection.selected,
            output_kind=output_kind_of(model),
            engine=engine.name,
            rows=self._rows.used,
            labels=self._labels,
            level_names=self._level_names,
            model=name_of(model),
            settings={"seed": str(self._seed), **self._name_row_arguments()},
            versions=versions(model),
            outcome=self._outcome,
            per_exposure=self._table.exposure is not None,
        )
        provenance = provenance.noting(*self._rows.notes, *self._fold_notes, *notes)
        provenance = provenance.noting(*self._baseline_notes)
        if not model.response:
            provenance = provenance.noting(
                "The classifier gives no probabilities, "
                "so this is its decision function."
            )
        return Study(
            table=self._table,
            engines=self._engines,
            engine=engine,
            provenance=provenance,
            runner=self._runner,
            seed=self._seed,
            training=self._training,
            partitions=self._rows.partitions,
            budget=self._budget,
            kept=Kept(
                self._engines, self._table, self._rows.used, self._rows.unsampled
            ),
        )
