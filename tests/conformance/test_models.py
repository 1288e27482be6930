"""Every model of a wide list gives the answers that its own predictions give.

A share of the list runs by default. `EVERY_MODEL=1 pytest tests/conformance` runs all.
"""

import os
import zlib

import numpy as np
import pytest
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.inspection import permutation_importance

import effectscope as es
from tests import naive
from tests.conformance.catalogue import catalogue

pytestmark = pytest.mark.filterwarnings("ignore")  # small fits seldom converge

CASES = catalogue()
SHARE = 1 if os.environ.get("EVERY_MODEL") else 10
NAMES = [name for name in CASES if zlib.crc32(name.encode()) % SHARE == 0]
GRID = [1.0, 2.0, 3.5]
CODES = [1, 2, 4]
REPEATS = 20
# Fitted on half the rows, these have flatter curves.
SHRINKING = ["GaussianProcessClassifier, three classes", "PassiveAggressiveClassifier"]


@pytest.fixture(scope="module", params=NAMES)
def case(request):
    case = CASES[request.param]()
    if case.output is None:
        with pytest.raises(TypeError, match="only labels"):
            es.Explainer(case.model, case.X)
        pytest.skip("it gives only labels, and is refused")
    return case


def explainer(case, **options):
    return es.Explainer(case.model, case.X, case.y, n_jobs=1, **options)


def on_its_own_scale(case):
    by_margin = getattr(case.output, "__name__", "") == "decision_function"
    return explainer(case, scale="link" if by_margin else "response")


def explained(case, X):
    """The model's own output: every column, or the second of two classes."""
    output = case.output(X)
    if isinstance(output, list):  # a classifier of several targets
        return np.hstack(output)
    output = np.asarray(output, dtype=float)
    if output.shape[1:] == (2,) and np.ndim(case.y) == 1:
        return output[:, 1]
    return output


def test_pdp_equals_a_plain_loop(case):
    grid = CODES if case.X["dose"].dtype.kind == "i" else GRID
    curve = on_its_own_scale(case).pdp("dose", grid={"dose": grid})["dose"]
    expected = naive.pdp(lambda X: explained(case, X), case.X, "dose", grid)
    np.testing.assert_allclose(curve.effect, expected, rtol=1e-5, atol=1e-6)


def test_shap_values_sum_to_the_output(case):
    rows = case.X.iloc[:4]
    shap = on_its_own_scale(case).shap(rows, background=case.X.iloc[4:10])
    total = shap.base + shap.values.sum(axis=1)
    np.testing.assert_allclose(total, explained(case, rows), rtol=1e-5, atol=1e-5)


def test_default_shap_values_sum_to_the_output_or_its_link(case):
    rows = case.X.iloc[:4]
    shap = explainer(case).shap(rows)
    total = shap.base + shap.values.sum(axis=1)
    output = explained(case, rows)
    if shap.scale == "response":
        np.testing.assert_allclose(total, output, rtol=1e-5, atol=1e-5)
    elif output.ndim == 1:  # a link keeps the order of the rows, or reverses it
        steps = np.diff(total[np.argsort(output)])
        assert (steps >= -1e-5).all() or (steps <= 1e-5).all()
    else:
        np.testing.assert_array_equal(total.argmax(axis=1), output.argmax(axis=1))


class Scored(BaseEstimator):
    """A statsmodels result, as scikit-learn needs it for `permutation_importance`."""

    def __init__(self, results):
        self.results = results

    def fit(self, X, y):
        return self

    def predict(self, X):
        return self.results.predict(X)


def test_importance_agrees_with_scikit_learn(case):
    model = case.model
    if hasattr(model, "fit"):
        metric = "accuracy" if is_classifier(model) else "neg_mean_squared_error"
    elif np.ndim(model.predict(case.X)) == 1:
        model = Scored(model)
        metric = "neg_brier_score" if case.y.max() == 1 else "neg_mean_squared_error"
    else:
        pytest.skip("scikit-learn cannot score this model")
    frame = explainer(case).importance(metric=metric, repeats=REPEATS).to_frame()
    ours = frame.set_index("feature").loc[list(case.X)]
    scoring = metric.replace("brier_score", "mean_squared_error")  # equal on 0 and 1
    theirs = permutation_importance(
        model, case.X, case.y, scoring=scoring, n_repeats=REPEATS, random_state=0
    )
    # Each side has its own shuffles, so they agree within their sampling error.
    error = np.hypot(ours["std"], theirs.importances_std) / np.sqrt(REPEATS)
    gap = np.abs(ours["importance"] - theirs.importances_mean)
    assert (gap <= 4.5 * error + 1e-6).all()


def test_refits_reproduce_the_model_or_are_refused(case, request):
    if request.node.callspec.params["case"] in SHRINKING:
        reason = "its refits lie to one side, which the next test holds to account"
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError))
    ex = explainer(case, train=(case.X, case.y))
    bands = es.Bootstrap(8, refit=True)
    if not hasattr(case.model, "fit"):
        with pytest.raises(TypeError, match="fit="):
            ex.ale("dose", bands=bands)
        return
    curve = ex.ale("dose", bins=4, bands=bands)["dose"]
    gap = np.abs(curve.replicates.mean(axis=0) - curve.effect).mean()
    spread = curve.replicates.std(axis=0, ddof=1).mean()
    assert gap <= 3 * spread + 1e-9


@pytest.mark.parametrize("name", SHRINKING)
def test_refits_that_lie_to_one_side_lie_where_fits_on_halves_do(name):
    """The band holds both the model's own curve and the flatter one."""
    if name not in CASES:
        pytest.skip("this scikit-learn no longer has it")
    case = CASES[name]()
    ex = explainer(case, train=(case.X, case.y))
    curve = ex.ale("dose", bins=4, bands=es.Bootstrap(REPEATS, refit=True))["dose"]

    rng = np.random.default_rng(0)
    halves = []
    for _ in range(REPEATS):
        rows = np.sort(rng.permutation(len(case.X))[: len(case.X) // 2])
        model = clone(case.model).fit(case.X.iloc[rows], case.y.iloc[rows])
        halves.append(es.Explainer(model, case.X).ale("dose", bins=4)["dose"].effect)
    expected = np.mean(halves, axis=0)

    assert np.abs(expected).sum() < 0.9 * np.abs(curve.effect).sum()
    spread = np.hypot(np.std(halves, axis=0), curve.replicates.std(axis=0))
    gap = np.abs(curve.replicates.mean(axis=0) - expected)
    assert gap.mean() <= 3 * spread.mean() / np.sqrt(REPEATS)
    for line in (curve.effect, expected):
        assert ((curve.lower <= line) & (line <= curve.upper)).all()
