"""A wide list of models, each with a small table that suits it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import attrgetter

import category_encoders
import numpy as np
import pandas as pd
import pytest
import skrub
import statsmodels.api as sm
import statsmodels.formula.api as smf
from feature_engine import creation, discretisation, encoding, imputation, selection
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import compose, ensemble, model_selection, multiclass, multioutput
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE, RFECV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.semi_supervised import SelfTrainingClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import all_estimators, get_tags
from xgboost import XGBClassifier, XGBRegressor

ROWS = 150
# Settings that suit a small table, for the estimators that have them.
SMALL = {"n_estimators": 8, "n_components": 1, "max_subpopulation": 200, "radius": 8}
TWO_CLASSES = ("FixedThreshold", "TunedThreshold", "calibrated frozen")


@dataclass(frozen=True)
class Case:
    """A fitted model, its rows, and its own output for a table, if it has one."""

    model: object
    X: pd.DataFrame
    y: object
    output: Callable | None


def table(*, mixed=False):
    """Positive numbers, which every estimator takes; with `mixed`, text and gaps."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "dose": rng.uniform(0.5, 4, ROWS),
            "body mass": rng.lognormal(0, 0.5, ROWS),
            "visits": rng.poisson(2, ROWS),
        }
    )
    amount = 1 + X["dose"] + 0.5 * X["body mass"] + rng.uniform(0, 1.5, ROWS)
    if mixed:
        X["city"] = rng.choice(["Oslo", "Lima", "Pune"], ROWS, p=[0.6, 0.35, 0.05])
        X.loc[::12, "body mass"] = np.nan
        amount += X["city"] == "Lima"
    return X, amount


def labels(amount, classes):
    """Labels whose sorted order is not the order of the amounts."""
    names = ["stay", "churn", "pause"][:classes]
    return pd.qcut(amount, classes, labels=names).astype(str)


def own_output(model):
    if not is_classifier(model):
        return model.predict
    for method in ("predict_proba", "decision_function"):
        if hasattr(model, method):
            return getattr(model, method)
    return None


def fitted(make, classes=2, *, mixed=False):
    model = make()
    seeds = [name for name in model.get_params() if name.endswith("random_state")]
    model.set_params(**dict.fromkeys(seeds, 0))
    X, y = table(mixed=mixed)
    if isinstance(model, CategoricalNB):  # it takes only codes
        X = X.round().astype(int)
    if not get_tags(model).target_tags.single_output:
        y = np.column_stack([y, 2 * X["visits"] - y])
        if is_classifier(model):
            y = (y > np.median(y, axis=0)).astype(int)
    elif is_classifier(model):
        y = labels(y, classes)
        if isinstance(model, XGBClassifier):  # it takes only 0, 1, ...
            y = pd.factorize(y, sort=True)[0]
    model.fit(X, y)
    return Case(model, X, y, own_output(model))


def small(kind):
    model = kind()
    settings = model.get_params()
    model.set_params(**{key: SMALL[key] for key in SMALL if settings.get(key)})
    if "max_leaf_nodes" in settings and "max_iter" in settings:
        model.set_params(max_iter=8)
    return model


def tree():
    return DecisionTreeRegressor(max_depth=3)


def sorter():
    return DecisionTreeClassifier(max_depth=3, min_samples_leaf=10)


def lightgbm(kind=LGBMRegressor):
    return kind(n_estimators=8, min_child_samples=8, learning_rate=0.3, verbose=-1)


def boosted():
    return lightgbm(LGBMClassifier)


def regressors():
    return [("line", Ridge()), ("trees", lightgbm())]


def classifiers():
    return [("line", LogisticRegression()), ("trees", boosted())]


def frozen_calibration():
    X, amount = table()
    inner = boosted().fit(X, labels(amount, 2))
    return CalibratedClassifierCV(FrozenEstimator(inner))


def one_column(regressor):
    chooser = compose.ColumnTransformer([("dose", "passthrough", ["dose"])])
    return make_pipeline(chooser, regressor)


WRAPPERS = {
    "ClassifierChain": lambda: multioutput.ClassifierChain(LogisticRegression()),
    "FixedThresholdClassifier": lambda: model_selection.FixedThresholdClassifier(
        boosted(), threshold=0.2
    ),
    "IsotonicRegression": lambda: one_column(
        dict(all_estimators())["IsotonicRegression"](out_of_bounds="clip")
    ),
    "MultiOutputClassifier": lambda: multioutput.MultiOutputClassifier(sorter()),
    "MultiOutputRegressor": lambda: multioutput.MultiOutputRegressor(lightgbm()),
    "OneVsOneClassifier": lambda: multiclass.OneVsOneClassifier(LogisticRegression()),
    "OneVsRestClassifier": lambda: multiclass.OneVsRestClassifier(boosted()),
    "OutputCodeClassifier": lambda: multiclass.OutputCodeClassifier(sorter()),
    "RegressorChain": lambda: multioutput.RegressorChain(Ridge()),
    "SelfTrainingClassifier": lambda: SelfTrainingClassifier(LogisticRegression()),
    "StackingClassifier": lambda: ensemble.StackingClassifier(classifiers(), cv=2),
    "StackingRegressor": lambda: ensemble.StackingRegressor(regressors(), cv=2),
    "TunedThresholdClassifierCV": lambda: model_selection.TunedThresholdClassifierCV(
        boosted(), cv=2, thresholds=5
    ),
    "VotingClassifier": lambda: ensemble.VotingClassifier(classifiers(), voting="soft"),
    "VotingRegressor": lambda: ensemble.VotingRegressor(regressors()),
    "bagged LightGBM": lambda: ensemble.BaggingRegressor(lightgbm(), 2),
    "calibrated LightGBM": lambda: CalibratedClassifierCV(boosted(), cv=2),
    "calibrated frozen model": frozen_calibration,
    "eliminated features": lambda: RFE(tree(), n_features_to_select=2),
    "eliminated features, by folds": lambda: RFECV(LogisticRegression(), cv=2),
    "grid search": lambda: model_selection.GridSearchCV(
        boosted(), {"num_leaves": [3, 6]}, cv=2
    ),
    "log target": lambda: compose.TransformedTargetRegressor(
        lightgbm(), func=np.log, inverse_func=np.exp
    ),
    "XGBClassifier": lambda: XGBClassifier(n_estimators=8, max_depth=2),
    "XGBRegressor": lambda: XGBRegressor(n_estimators=8, objective="reg:gamma"),
}


def encoded(encoder, final=lightgbm):
    return lambda: make_pipeline(encoder(), final())


def engineered(*steps):
    def make():
        imputer = imputation.MeanMedianImputer()
        return make_pipeline(imputer, *(step() for step in steps), tree())

    return make


def imbalanced_learn():
    """It often lags behind the newest scikit-learn, and then fails to import."""
    return pytest.importorskip("imblearn", exc_type=ImportError)


def resampled(sampler):
    def make():
        imblearn = imbalanced_learn()
        encoder = category_encoders.OneHotEncoder()
        imputer = imputation.MeanMedianImputer()
        return imblearn.pipeline.make_pipeline(
            encoder, imputer, attrgetter(sampler)(imblearn)(), boosted()
        )

    return make


ORDINAL = partial(encoding.OrdinalEncoder, unseen="encode")
PIPELINES = {
    **{
        f"category_encoders {name}": encoded(getattr(category_encoders, name))
        for name in [
            "BinaryEncoder",
            "CatBoostEncoder",
            "CountEncoder",
            "JamesSteinEncoder",
            "LeaveOneOutEncoder",
            "OneHotEncoder",
            "OrdinalEncoder",
            "TargetEncoder",
        ]
    },
    "category_encoders numeric levels": encoded(
        partial(category_encoders.TargetEncoder, cols=["city", "visits"])
    ),
    "feature-engine one-hot": engineered(encoding.OneHotEncoder),
    "feature-engine mean": engineered(partial(encoding.MeanEncoder, unseen="encode")),
    "feature-engine bins": engineered(
        ORDINAL, partial(discretisation.EqualFrequencyDiscretiser, variables="dose")
    ),
    "feature-engine product": engineered(
        ORDINAL, partial(creation.MathFeatures, ["dose", "body mass"], "prod")
    ),
    "feature-engine dropped column": engineered(
        ORDINAL, partial(selection.DropFeatures, "visits")
    ),
    "imbalanced-learn SMOTE": resampled("over_sampling.SMOTE"),
    "imbalanced-learn undersampling": resampled("under_sampling.RandomUnderSampler"),
    "imbalanced-learn forest": encoded(
        category_encoders.OrdinalEncoder,
        lambda: imbalanced_learn().ensemble.BalancedRandomForestClassifier(8),
    ),
    "skrub TableVectorizer": encoded(skrub.TableVectorizer),
    "skrub tabular_pipeline": lambda: skrub.tabular_pipeline(
        ensemble.HistGradientBoostingClassifier(max_iter=8)
    ),
}


def regression(make, target, **options):
    """A statsmodels formula. `target` makes its y from the amounts."""
    X, amount = table(mixed=True)
    X = X.drop(columns="body mass")
    y = target(amount)
    results = make("y ~ dose + visits + C(city)", X.assign(y=y)).fit(**options)
    return Case(results, X, y, results.predict)


def glm(family, link=None):
    return partial(smf.glm, family=family(link and link()))


def counts(amount):
    rng = np.random.default_rng(1)
    return rng.negative_binomial(3, 3 / (3 + amount))


def events(amount):
    rng = np.random.default_rng(1)
    return (amount + rng.logistic(size=ROWS) > amount.median()).astype(int)


def grades(amount):
    rng = np.random.default_rng(1)
    return 1 + pd.qcut(amount + rng.logistic(size=ROWS), 3, labels=False)


families = sm.families
links = sm.families.links
STATSMODELS = {
    "OLS": partial(regression, smf.ols, np.asarray),
    "RLM": partial(regression, smf.rlm, np.asarray),
    "QuantReg": partial(regression, smf.quantreg, np.asarray),
    "Gaussian": partial(regression, glm(families.Gaussian), np.asarray),
    "Gaussian, log": partial(regression, glm(families.Gaussian, links.Log), np.asarray),
    "Gamma": partial(regression, glm(families.Gamma), np.asarray),
    "InverseGaussian": partial(
        regression, glm(families.InverseGaussian, links.Log), np.asarray
    ),
    "Tweedie": partial(regression, glm(families.Tweedie), counts),
    "Poisson": partial(regression, glm(families.Poisson), counts),
    "NegativeBinomial": partial(regression, glm(families.NegativeBinomial), counts),
    "Binomial": partial(regression, glm(families.Binomial), events),
    "Binomial, cloglog": partial(
        regression, glm(families.Binomial, links.CLogLog), events
    ),
    "Logit": partial(regression, smf.logit, events, disp=0),
    "Probit": partial(regression, smf.probit, events, disp=0),
    "MNLogit": partial(regression, smf.mnlogit, grades, disp=0),
    "discrete Poisson": partial(regression, smf.poisson, counts, disp=0),
    "discrete NegativeBinomial": partial(
        regression, smf.negativebinomial, counts, disp=0
    ),
    "GeneralizedPoisson": partial(
        regression, sm.GeneralizedPoisson.from_formula, counts, disp=0
    ),
}


def catalogue():
    """A function that makes each case, by name."""
    kinds = all_estimators(["classifier", "regressor"])
    makers = {name: partial(small, kind) for name, kind in kinds} | WRAPPERS
    cases = {}
    for name, make in makers.items():
        cases[name] = partial(fitted, make)
        tags = get_tags(make()).classifier_tags
        if tags and tags.multi_class and not name.startswith(TWO_CLASSES):
            cases[f"{name}, three classes"] = partial(fitted, make, 3)
    for name, make in PIPELINES.items():
        cases[name] = partial(fitted, make, mixed=True)
    for name, make in STATSMODELS.items():
        cases[f"statsmodels {name}"] = make
    return cases
