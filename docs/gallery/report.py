"""Photograph a report on generated data: `python docs/gallery/report.py`.

It needs Playwright, and `chromium` on the PATH.
"""

import shutil
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image
from playwright.sync_api import sync_playwright
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

import effectscope as es

ROWS = 8000
WINDOW = {"width": 1100, "height": 1280}


def write_report(path):
    rng = np.random.default_rng(0)
    homes = rng.choice(["owns", "rents", "with parents"], ROWS, p=[0.5, 0.4, 0.1])
    X = pd.DataFrame(
        {
            "amount": rng.gamma(6, 200, ROWS).round(-1),
            "age": rng.integers(19, 75, ROWS),
            "home": pd.Categorical(homes),
        }
    )
    log_odds = -2 + 1.8 * expit((X["amount"] - 1300) / 120)
    log_odds += 0.8 * (X["age"] < 30) + 0.6 * (homes == "rents")
    y = rng.binomial(1, expit(log_odds))
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.5, random_state=0
    )
    model = HistGradientBoostingClassifier(
        max_depth=2, max_iter=60, min_samples_leaf=150
    )
    model.fit(X_train, y_train)
    explainer = es.Explainer(model, X_test, y_test, outcome="default")
    return explainer.report(path, held_out=(X_test, y_test))


def photograph(path):
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport=WINDOW)
        page.goto(path.as_uri())
        return Image.open(BytesIO(page.screenshot()))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        picture = photograph(write_report(Path(folder) / "report.html"))
    # A palette makes the file much smaller.
    picture = picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    picture.save(Path(__file__).with_suffix(".png"))
