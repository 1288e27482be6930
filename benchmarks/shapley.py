"""The error of estimated Shapley values, beside shap's and shapiq's at equal cost.

    python -m benchmarks.shapley DATA CACHE

DATA holds `california_housing.csv` and `bike_hour.csv`. True values are kept in the
folder CACHE. Nothing is timed: costs are evaluations of the model.
"""

import sys
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.svm import SVR

import effectscope as es

Predict = Callable[[np.ndarray], np.ndarray]

ROWS = 1000  # all are explained, and all are the background
CHECKED = 24  # the first rows, whose true values are found
PEER_BACKGROUNDS = (16, 48)  # the more rows, the fewer coalitions


@dataclass(frozen=True)
class Case:
    name: str
    predict: Predict
    X: np.ndarray


class Counter:
    """A model that counts its evaluations."""

    def __init__(self, predict: Predict) -> None:
        self.predict_rows = predict
        self.count = 0

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        self.count += len(rows)
        return self.predict_rows(rows)


def cases(folder: Path) -> Iterator[Case]:
    housing = pd.read_csv(folder / "california_housing.csv")
    bikes = pd.read_csv(folder / "bike_hour.csv").loc[:, "season":]
    bikes = bikes.drop(columns=["casual", "registered"])
    for name, frame in (("housing", housing), ("bikes", bikes)):
        numbers = frame.sample(ROWS, random_state=0).to_numpy(float)
        numbers = (numbers - numbers.mean(axis=0)) / numbers.std(axis=0)
        X, y = numbers[:, :-1], numbers[:, -1]
        models = {
            "network": MLPRegressor(
                hidden_layer_sizes=(64, 32), max_iter=150, random_state=0
            ),
            "support vectors": SVR(C=3, epsilon=0.5),
            "neighbours": KNeighborsRegressor(10, algorithm="brute"),
        }
        for kind, model in models.items():
            yield Case(f"{kind}, {name}", model.fit(X, y).predict, X)


def worths(predict: Predict, row: np.ndarray, background, known) -> np.ndarray:
    """Each coalition's mean output over the background."""
    known = np.atleast_2d(known)
    hybrids = np.where(known[:, None], row, background)
    outputs = predict(hybrids.reshape(-1, len(row)))
    return outputs.reshape(len(known), -1).mean(axis=1)


def all_worths(case: Case, row: np.ndarray, known: np.ndarray) -> np.ndarray:
    """As `worths`, over the whole table, for coalitions listed in binary order."""
    numbers = np.arange(len(known))
    total = np.zeros(len(known))
    for other in case.X:
        # A feature in which the two rows agree makes no new hybrid.
        differing = (other != row) @ 2 ** np.arange(len(row))
        distinct, places = np.unique(numbers & differing, return_inverse=True)
        total += case.predict(np.where(known[distinct], row, other))[places]
    return total / len(case.X)


def by_formula(case: Case, row: np.ndarray) -> np.ndarray:
    """Shapley's formula, over every coalition and every row of the table."""
    size = len(row)
    numbers = np.arange(2**size)
    known = (numbers[:, None] >> np.arange(size)) & 1 > 0
    shares = np.array([1 / (size * comb(size - 1, k)) for k in range(size)])
    worth = all_worths(case, row, known)
    values = np.zeros(size)
    for feature in range(size):
        without = numbers[~known[:, feature]]
        gains = worth[without + 2**feature] - worth[without]
        values[feature] = gains @ shares[known[without].sum(axis=1)]
    return values


def truth_of(case: Case, cache: Path) -> np.ndarray:
    path = cache / f"{case.name}.npy"
    if not path.exists():
        np.save(path, [by_formula(case, row) for row in case.X[:CHECKED]])
    return np.load(path)


def released_cost(size: int) -> int:
    """The evaluations for a row of effectscope 0.1.0."""
    if size <= 10:
        return 100 * 2**size
    return 100 * 2 * max(4, 128 // size) * (size - 1)


def from_shap(case: Case, budget: int) -> Iterator[tuple[str, np.ndarray]]:
    import shap

    rows = case.X[:CHECKED]
    size = rows.shape[1]
    np.random.seed(0)  # noqa: NPY002 (shap draws from the global generator)
    sampler = shap.SamplingExplainer(case.predict, case.X)
    # Each of its samples takes two evaluations.
    yield "sampling", sampler.shap_values(rows, nsamples=budget // 2, silent=True)
    for n_rows in PEER_BACKGROUNDS:
        coalitions = budget // n_rows
        if coalitions <= 2 * size:
            continue
        drawn = shap.sample(case.X, n_rows)
        for name, background in (
            ("", drawn),
            (" k-means", shap.kmeans(case.X, n_rows)),
        ):
            kernel = shap.KernelExplainer(case.predict, background)
            found = kernel.shap_values(
                rows, nsamples=coalitions, l1_reg=False, silent=True
            )
            yield f"kernel, {n_rows}{name}", found
        orders = shap.PermutationExplainer(case.predict, drawn, seed=0)
        found = orders(rows, max_evals=coalitions, silent=True)
        yield f"permutation, {n_rows}", found.values


def from_shapiq(case: Case, budget: int) -> Iterator[tuple[str, np.ndarray]]:
    import shapiq

    size = case.X.shape[1]
    rng = np.random.default_rng(0)
    makers = {
        "KernelSHAP": partial(shapiq.approximator.KernelSHAP, pairing_trick=True),
        "LeverageSHAP": shapiq.approximator.LeverageSHAP,
        "RegressionMSR": partial(shapiq.approximator.RegressionMSR, index="SV"),
        "permutation": shapiq.approximator.PermutationSamplingSV,
    }
    for n_rows in PEER_BACKGROUNDS:
        coalitions = min(budget // n_rows, 2**size)
        if coalitions <= 2 * size:
            continue
        for name, make in makers.items():
            values = []
            for row in case.X[:CHECKED]:
                background = rng.choice(case.X, n_rows, replace=False)
                game = partial(worths, case.predict, row, background)
                found = make(size, random_state=0).approximate(coalitions, game)
                values.append([found[(feature,)] for feature in range(size)])
            yield f"{name}, {n_rows}", np.array(values)


def measure(case: Case, cache: Path) -> dict[str, object]:
    truth = truth_of(case, cache)

    def error(values: np.ndarray) -> float:
        return float(np.sqrt(np.mean((values - truth) ** 2)) / truth.std())

    counter = Counter(case.predict)
    ours = es.Explainer(counter, case.X, n_jobs=1).shap()
    values = ours.values[:CHECKED]
    covered = np.abs(values - truth) <= 1.96 * ours.errors[:CHECKED]
    budget = counter.count // ROWS
    figures = {
        "case": case.name,
        "evaluations": budget,
        "share of 0.1.0's": budget / released_cost(case.X.shape[1]),
        "error": error(values),
        "stated error": np.sqrt(np.mean(ours.errors**2)) / ours.values.std(),
        "covered": covered.mean(),
    }
    for library, estimates in (("shap", from_shap), ("shapiq", from_shapiq)):
        errors = {name: error(found) for name, found in estimates(case, budget)}
        best = min(errors, key=errors.__getitem__)
        figures[library] = f"{errors[best]:.3f} ({best})"
    return figures


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    folder, cache = map(Path, sys.argv[1:])
    cache.mkdir(exist_ok=True)
    for case in cases(folder):
        print(pd.Series(measure(case, cache)).to_string(), end="\n\n", flush=True)
