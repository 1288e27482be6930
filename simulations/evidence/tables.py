"""Tables in which the feature `x` has no effect, but goes with something that has."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import zscore


class Sample(NamedTuple):
    """Features, and the outcome's mean or log-odds.

    Each row is repeated `copy_count` times, after its outcome is drawn.
    """

    X: pd.DataFrame
    signal: np.ndarray
    copy_count: int = 1
    noise: np.ndarray | None = None


def draw_normals(rng, row_count, column_count):
    values = rng.normal(size=(row_count, column_count))
    return pd.DataFrame(values).add_prefix("z")


def add_proxy(rng, X, mean, noise=1.0):
    return X.assign(x=mean + noise * rng.normal(size=len(X)))


def draw_series(rng, row_count, correlation):
    shocks = rng.normal(size=row_count + 200) * np.sqrt(1 - correlation**2)
    return lfilter([1], [1, -correlation], shocks)[200:]


def draw_sites(rng):
    X = draw_normals(rng, 1000, 3)
    site = rng.integers(100, size=1000)
    shift = rng.normal(size=100)[site]
    X = add_proxy(rng, X.assign(site=pd.Categorical(site)), shift)
    return Sample(X, shift + 0.5 * X["z0"])


def draw_sum(rng, row_count, column_count):
    X = draw_normals(rng, row_count, column_count)
    total = X.sum(axis=1) / np.sqrt(column_count)
    return Sample(add_proxy(rng, X, total), 1.5 * total)


def draw_product(rng):
    X = draw_normals(rng, 1000, 4)
    product = X["z0"] * X["z1"]
    return Sample(add_proxy(rng, X, product, 0.5), 2 * product)


def draw_box(rng):
    X = draw_normals(rng, 1000, 4)
    in_box = (X["z0"] > 0) & (X["z1"] > -0.5) & (X["z2"] < 0.5)
    return Sample(add_proxy(rng, X, 2 * in_box), 2.0 * in_box)


def draw_exponential(rng):
    X = draw_normals(rng, 1000, 4)
    return Sample(add_proxy(rng, X, 0.8 * X["z0"], 0.6), 10 * np.exp(X["z0"]))


def draw_missing_confounder(rng):
    X = draw_normals(rng, 3000, 4)
    confounder = X["z0"].copy()
    X["z0"] = confounder.mask(rng.random(3000) < 0.13)
    return Sample(add_proxy(rng, X, 0.8 * confounder, 0.6), 1.5 * confounder)


def draw_autoregressions(rng):
    x, other, hidden = (draw_series(rng, 1000, 0.95) for _ in range(3))
    X = pd.DataFrame({"z0": other, "z1": rng.normal(size=1000), "x": x})
    return Sample(X, 0.5 * other, noise=hidden)


def draw_copies(rng):
    X = draw_normals(rng, 400, 4)
    return Sample(add_proxy(rng, X, 0.5 * X["z0"]), X["z0"], copy_count=3)


# The method was developed on these.
DEVELOPMENT_TABLES = {
    "100 sites": draw_sites,
    "sum of 60": lambda rng: draw_sum(rng, 1000, 60),
    "sum of 200": lambda rng: draw_sum(rng, 500, 200),
    "sum of 12": lambda rng: draw_sum(rng, 300, 12),
    "product": draw_product,
    "box": draw_box,
    "exponential": draw_exponential,
    "missing confounder": draw_missing_confounder,
    "AR(0.95)": draw_autoregressions,
    "copies": draw_copies,
}


def draw_crossed_categories(rng):
    first, second = rng.integers(6, size=(2, 1500))
    shift = rng.normal(size=(6, 6))[first, second]
    categories = {"first": pd.Categorical(first), "second": pd.Categorical(second)}
    X = draw_normals(rng, 1500, 2).assign(**categories)
    return Sample(add_proxy(rng, X, shift), shift)


def draw_small_skewed(rng):
    X = np.exp(draw_normals(rng, 80, 3))
    fraction = X["z0"] / (X["z0"] + X["z1"])
    x = np.exp(2 * fraction + 0.5 * rng.normal(size=80))
    return Sample(X.assign(x=x), 4 * fraction, noise=rng.standard_t(3, 80) * fraction)


def draw_spatial_field(rng):
    X = pd.DataFrame(rng.random((1500, 2)), columns=["east", "north"])
    waves = np.cos(X.to_numpy() @ rng.normal(0, 6, (2, 20)) + rng.uniform(0, 7, 20))
    field = waves.sum(axis=1) / np.sqrt(10)
    return Sample(add_proxy(rng, X, field), field)


def draw_panel(rng):
    """40 units of 25 consecutive rows, which the user does not name as groups."""
    x_shift, y_shift = rng.normal(size=(2, 40)).repeat(25, axis=1)
    X = draw_normals(rng, 1000, 2).assign(period=np.tile(np.arange(25), 40))
    trend = X["period"] / 15
    noise = 0.7 * y_shift + 0.7 * rng.normal(size=1000)
    return Sample(add_proxy(rng, X, x_shift + trend), trend + X["z0"], noise=noise)


def draw_maximum(rng):
    X = draw_normals(rng, 800, 5)
    largest = X.max(axis=1)
    level = pd.qcut(1.5 * largest + rng.normal(size=800), 5, labels=list("abcde"))
    return Sample(X.assign(x=level), 1.5 * largest)


def draw_districts(rng):
    """120 districts of very unequal size, within 12 regions. `x` is a treatment."""
    sizes = 1 / np.arange(2, 122)
    district = rng.choice(120, 1200, p=sizes / sizes.sum())
    shift = rng.normal(size=120)[district] + rng.normal(size=12)[district % 12]
    nested = {"district": district, "region": district % 12}
    X = (
        draw_normals(rng, 1200, 2)
        .assign(**nested)
        .astype(dict.fromkeys(nested, "category"))
    )
    return Sample(
        X.assign(x=pd.Categorical(shift + rng.logistic(size=1200) > 0)), shift
    )


def draw_triple_product(rng):
    X = draw_normals(rng, 1500, 4)
    product = X["z0"] * X["z1"] * X["z2"]
    return Sample(add_proxy(rng, X, product), product)


def draw_distance(rng):
    X = draw_normals(rng, 1000, 5)
    closeness = 4 * np.exp(-(X[["z0", "z1", "z2"]] ** 2).sum(axis=1) / 2)
    return Sample(X.assign(x=rng.poisson(1 + 2 * closeness)), closeness)


def draw_seasons(rng):
    day = np.arange(730)
    season = np.sin(2 * np.pi * day / 365) + (day % 7 > 4) + day / 700
    X = pd.DataFrame({"day": day, "weekday": pd.Categorical(day % 7)})
    X["x"] = season + draw_series(rng, 730, 0.6)
    return Sample(X, season, noise=draw_series(rng, 730, 0.6))


def draw_selectively_missing(rng):
    """A skewed confounder is missing more often where another is high."""
    X = np.exp(draw_normals(rng, 800, 3))
    total = np.log(X["z0"]) + np.sqrt(X["z1"])
    X["z0"] = X["z0"].mask(rng.random(800) < np.where(X["z1"] > 1, 0.35, 0.05))
    noise = rng.normal(size=800) * np.sqrt(X["z2"])
    return Sample(add_proxy(rng, X, total), total, noise=noise.to_numpy())


def draw_varying_slopes(rng):
    X = draw_normals(rng, 1200, 3)
    codes = rng.integers(12, size=1200)
    slopes = rng.normal(size=12)[codes] * X["z0"]
    return Sample(add_proxy(rng, X.assign(kind=pd.Categorical(codes)), slopes), slopes)


def draw_many_curves(rng):
    X = draw_normals(rng, 800, 12)
    total = X.abs().sum(axis=1) / 2
    return Sample(add_proxy(rng, X, total), total)


def draw_zero_inflated(rng):
    """`x` is mostly zero, and otherwise skewed and rounded."""
    X = draw_normals(rng, 1500, 4)
    exposure = np.maximum(X["z0"] + X["z1"], 0)
    is_positive = rng.random(1500) < 0.05 + 0.2 * np.minimum(exposure, 3)
    amounts = np.ceil(np.exp(exposure / 2 + rng.normal(size=1500)))
    return Sample(X.assign(x=is_positive * amounts), exposure)


def draw_shuffled_walks(rng):
    """Two independent random walks with noise, shuffled, but with their row labels."""
    walks = rng.normal(size=(2, 600)).cumsum(axis=1) / 15 + rng.normal(size=(2, 600))
    X = draw_normals(rng, 600, 2).assign(x=walks[0]).sample(frac=1, random_state=rng)
    return Sample(X, 0.5 * X["z0"], noise=walks[1, X.index])


def draw_checkerboard(rng):
    X = draw_normals(rng, 1000, 4)
    signs = np.sign(X["z0"]) * np.sign(X["z1"] - 0.5)
    return Sample(add_proxy(rng, X, signs), signs)


def draw_oblique_step(rng):
    X = draw_normals(rng, 1000, 5)
    is_beyond = X["z0"] + X["z1"] - X["z2"] > 1
    return Sample(add_proxy(rng, X, 1.5 * is_beyond), 1.5 * is_beyond)


# Earlier versions failed on some of these, and were revised.
REVISION_TABLES = {
    "crossed categories": draw_crossed_categories,
    "small and skewed": draw_small_skewed,
    "spatial field": draw_spatial_field,
    "panel": draw_panel,
    "maximum of 5": draw_maximum,
    "nested districts": draw_districts,
    "triple product": draw_triple_product,
    "distance": draw_distance,
    "seasons": draw_seasons,
    "selectively missing": draw_selectively_missing,
    "shuffled walks": draw_shuffled_walks,
    "varying slopes": draw_varying_slopes,
    "12 curves": draw_many_curves,
    "zero-inflated": draw_zero_inflated,
    "oblique step": draw_oblique_step,
    "checkerboard": draw_checkerboard,
}


def draw_shared(rng, X, values):
    """Both `x` and the outcome are the standardized values plus unit noise."""
    signal = zscore(np.asarray(values, float))
    return Sample(add_proxy(rng, X, signal), signal)


def draw_ball(rng):
    X = draw_normals(rng, 1000, 5)
    return draw_shared(rng, X, (X[["z0", "z1", "z2"]] ** 2).sum(axis=1) < 2.4)


def draw_two_sums(rng):
    X = draw_normals(rng, 1000, 5)
    return draw_shared(rng, X, (X["z0"] + X["z1"] > 0) & (X["z2"] > X["z3"]))


def draw_network(rng):
    X = draw_normals(rng, 1000, 6)
    hidden = np.tanh(X.to_numpy() @ rng.normal(size=(6, 5)))
    return draw_shared(rng, X, hidden @ rng.normal(size=5))


def draw_small_cells(rng):
    first, second = rng.integers(15, size=(2, 2000))
    categories = {"first": pd.Categorical(first), "second": pd.Categorical(second)}
    X = draw_normals(rng, 2000, 2).assign(**categories)
    return draw_shared(rng, X, rng.normal(size=(15, 15))[first, second])


# The method is known to fail on these.
FAILING_TABLES = {
    "ball": draw_ball,
    "two sums": draw_two_sums,
    "network": draw_network,
    "small cells": draw_small_cells,
}


def draw_body_mass(rng):
    """`x` and the outcome follow weight over height squared, the outcome as a U."""
    height = rng.normal(1.7, 0.1, 1500)
    index = rng.lognormal(3.25, 0.18, 1500)
    age = rng.integers(20, 85, 1500)
    X = pd.DataFrame({"height": height, "weight": index * height**2, "age": age})
    x = np.exp(index / 10 + 0.4 * rng.normal(size=1500))
    return Sample(X.assign(x=x), ((index - 25) / 7) ** 2 + age / 30)


def draw_stores(rng):
    """Store, weekday and price multiply. `x` counts the visitors."""
    store, weekday = rng.integers(30, size=2000), rng.integers(7, size=2000)
    price = rng.lognormal(0, 0.3, 2000)
    demand = rng.lognormal(0, 0.5, 30)[store] * (1 + (weekday > 4)) / price
    categories = {"store": pd.Categorical(store), "weekday": pd.Categorical(weekday)}
    X = pd.DataFrame({"price": price, "x": rng.poisson(5 * demand), **categories})
    return Sample(X, demand, noise=np.sqrt(demand / 2) * rng.normal(size=2000))


def draw_questionnaire(rng):
    """40 correlated ratings from 1 to 5, whose total has a saturating effect."""
    traits = rng.normal(size=(700, 4))
    answers = 3 + traits.repeat(10, axis=1) + rng.normal(size=(700, 40))
    X = pd.DataFrame(answers.round().clip(1, 5)).add_prefix("z")
    total = 1.5 * np.tanh(zscore(X.iloc[:, :15].sum(axis=1)))
    return Sample(add_proxy(rng, X, total), total)


def draw_sorted_ages(rng):
    """The rows are sorted by age, which acts by sex. The noise has heavy tails."""
    age = np.sort(rng.gamma(2, 15, 2000)).round(1)
    is_female = rng.random(2000) < 0.5
    growth = np.minimum(age, np.where(is_female, 14, 18)) / 4 - (age > 50) * is_female
    X = draw_normals(rng, 2000, 2).assign(age=age, sex=pd.Categorical(is_female))
    return Sample(add_proxy(rng, X, growth), growth, noise=rng.standard_t(3, 2000) / 2)


def draw_eligibility(rng):
    """`x` is a treatment, mostly of those who meet at least three of five criteria."""
    X = draw_normals(rng, 1500, 8)
    is_eligible = (X.iloc[:, :5] > 0.2).sum(axis=1) >= 3
    is_treated = rng.random(1500) < np.where(is_eligible, 0.7, 0.2)
    return Sample(X.assign(x=pd.Categorical(is_treated)), is_eligible + X["z5"] / 2)


# These were written after the method was fixed.
VALIDATION_TABLES = {
    "body mass": draw_body_mass,
    "stores": draw_stores,
    "questionnaire": draw_questionnaire,
    "sorted ages": draw_sorted_ages,
    "eligibility": draw_eligibility,
}
