"""The examples' data: the CSV named on the command line, or else generated rows with
the same columns.

README.md beside this file credits the real data sets.
"""

import sys
from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.special import expit


def read(generate: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    return pd.read_csv(sys.argv[1]) if len(sys.argv) > 1 else generate()


def bikes(rows: int = 3000) -> pd.DataFrame:
    """Hourly rentals.

    `atemp` follows `temp` and does nothing itself; `workingday` moves the peaks.
    """
    rng = np.random.default_rng(0)
    hour, working, temp = (
        rng.integers(24, size=rows),
        rng.random(rows) < 0.7,
        rng.beta(3, 3, rows),
    )
    weather = rng.choice([1, 2, 3], rows, p=[0.65, 0.25, 0.1])
    humidity = np.clip(
        0.6 + 0.1 * weather - 0.3 * temp + rng.normal(0, 0.12, rows), 0, 1
    )
    busy = np.where(
        working,
        _bump(hour, 8, 1.3) + _bump(hour, 17.5, 1.8),
        0.8 * _bump(hour, 14, 3.5),
    )
    pleasant = (
        _bump(temp, 0.7, 0.3)
        * (1.2 - 0.5 * humidity)
        * np.array([1, 0.9, 0.5])[weather - 1]
    )
    columns = {
        "hr": hour,
        "workingday": working.astype(int),
        "weathersit": weather,
        "temp": temp,
        "atemp": temp + rng.normal(0, 0.04, rows),
        "hum": humidity,
        "windspeed": rng.beta(2, 8, rows),
        "cnt": rng.poisson((120 + 450 * busy) * pleasant),
    }
    return pd.DataFrame(columns)


def housing(rows: int = 2000) -> pd.DataFrame:
    """Districts along a coast. Value rises with income and near two cities."""
    rng = np.random.default_rng(0)
    latitude = rng.uniform(33, 40, rows)
    longitude = -117.5 - 0.8 * (latitude - 33) + rng.gamma(2, 0.8, rows)
    income, age = rng.lognormal(1.25, 0.45, rows), rng.integers(1, 53, rows)
    city = sum(
        _bump(latitude, y, 1) * _bump(longitude, x, 1.2)
        for x, y in [(-118, 34), (-121, 37.7)]
    )
    value = (
        40_000 + 30_000 * income * (1 + city) + 600 * age + rng.normal(0, 20_000, rows)
    )
    columns = {
        "longitude": longitude,
        "latitude": latitude,
        "housing_median_age": age,
        "population": rng.lognormal(7, 0.6, rows).round(),
        "median_income": income,
        "median_house_value": value.clip(max=500_001),
    }
    return pd.DataFrame(columns)


def heart(rows: int = 600) -> pd.DataFrame:
    """Invented patients.

    Risk steps up at 55 and follows `thalach` and `oldpeak`; `chol` only follows age.
    """
    rng = np.random.default_rng(0)
    age = rng.normal(54, 9, rows).round()
    table = pd.DataFrame(
        {
            "age": age,
            "sex": rng.integers(2, size=rows),
            "trestbps": rng.normal(131, 17, rows).round(),
            "chol": (245 + 3 * (age - 54) + rng.normal(0, 40, rows)).round(),
            "thalach": (150 - (age - 54) + rng.normal(0, 20, rows)).round(),
            "oldpeak": rng.exponential(1, rows).round(1),
        }
    )
    risk = (
        1.6 * (age >= 55)
        + 0.8 * table.sex
        - 0.05 * (table.thalach - 150)
        + 0.9 * table.oldpeak
        - 2.3
    )
    return table.assign(target=(rng.random(rows) < expit(risk)).astype(int))


def cohort(rows: int = 4000) -> pd.DataFrame:
    """Invented patients of 30 hospitals.

    The odds of death triple at a `lactate` of 4, and rise with `age` from 65, alike in
    women and men. Hospitals differ, but not by their `beds`. `sodium` does nothing.
    """
    rng = np.random.default_rng(0)
    hospital = rng.integers(30, size=rows)
    sex = rng.choice(["female", "male"], rows)
    age = rng.normal(np.where(sex == "female", 68, 62), 13).clip(18, 98).round()
    lactate = rng.lognormal(1 + 0.005 * (age - 65), 0.55).round(1)
    log_odds = (
        np.log(3) * (lactate >= 4)
        + 0.08 * np.maximum(age - 65, 0)
        + 0.3 * (sex == "male")
        + rng.normal(0, 0.5, 30)[hospital]
        - 2.2
    )
    columns = {
        "hospital": [f"H{number + 1:02}" for number in hospital],
        "beds": np.sort(rng.integers(150, 900, 30))[hospital],
        "age": age,
        "sex": sex,
        "lactate": lactate,
        "sodium": rng.normal(139, 4, rows).round(),
        "died": rng.binomial(1, expit(log_odds)),
    }
    return pd.DataFrame(columns)


def follow_up(rows: int = 2000) -> pd.DataFrame:
    """Invented patients, followed for up to five years.

    The hazard of death doubles with 15 years of `age`, and with each 20 that the kidney
    function `egfr` lies below 60. Being `treated` multiplies it by 0.6. `bmi` does
    nothing.
    """
    rng = np.random.default_rng(0)
    age = rng.normal(66, 10, rows).round()
    egfr = (70 - 0.6 * (age - 66) + rng.normal(0, 20, rows)).clip(10, 130).round()
    treated = rng.integers(2, size=rows)
    doublings = (age - 66) / 15 + np.maximum(60 - egfr, 0) / 20
    hazard = 2**doublings * 0.6**treated
    life = 2200 * (rng.exponential(size=rows) / hazard) ** 0.8
    followed = rng.uniform(365, 2500, rows).clip(max=1826)
    columns = {
        "age": age,
        "egfr": egfr,
        "bmi": rng.lognormal(3.3, 0.15, rows).round(1),
        "treated": treated,
        "days": np.ceil(np.minimum(life, followed)),
        "died": (life <= followed).astype(int),
    }
    return pd.DataFrame(columns)


def policies(rows: int = 60_000) -> pd.DataFrame:
    """Invented motor policies, each in force for some part of a year.

    The rate of claims falls steeply with `age` up to 30, and is level from there. It
    rises by 5% with each step of `power`, and is higher in towns and cities.
    """
    rng = np.random.default_rng(0)
    age = (18 + 67 * rng.beta(1.5, 2.2, rows)).round()
    power = 4 + rng.binomial(10, 0.3, rows)
    area = rng.choice(3, rows, p=[0.3, 0.45, 0.25])
    years = rng.uniform(0.05, 1.6, rows).clip(max=1).round(2)
    rate = (
        0.1
        * np.exp(0.11 * np.maximum(30 - age, 0))
        * 1.05 ** (power - 7)
        * np.array([1, 1.2, 1.6])[area]
    )
    columns = {
        "age": age,
        "power": power,
        "area": np.array(["country", "town", "city"])[area],
        "years": years,
        "claims": rng.poisson(rate * years),
    }
    return pd.DataFrame(columns)


def write_studies() -> None:
    """The files that the manual's walk-throughs read, in the current folder."""
    for generate in (cohort, follow_up, policies):
        generate().to_csv(f"{generate.__name__}.csv", index=False)


def _bump(x: np.ndarray, centre: float, width: float) -> np.ndarray:
    return np.exp(-0.5 * ((x - centre) / width) ** 2)


if __name__ == "__main__":
    write_studies()
