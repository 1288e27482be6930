"""Every `python` block of the README and the manual runs.

A block fenced as `py` is only shown.
"""

import re
import subprocess
import sys
from pathlib import Path

import joblib
import matplotlib
import pytest
from matplotlib import pyplot
from sklearn.ensemble import GradientBoostingClassifier

import effectscope as es
from examples import tables

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FIRST_READ = {
    "README.md",
    "index.md",
    "guide.md",
    "gallery.md",
    "migrating.md",
}  # these must run as pasted


def blocks(page):
    """Each block's code, padded so that a traceback gives its line on the page."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return ["\n" * text.count("\n", 0, match.start(1)) + match[1] for match in found]


def readers_names():
    """What a reference page may take for granted."""
    X = tables.heart(200)
    y = X.pop("target")
    model = GradientBoostingClassifier(n_estimators=5, max_depth=2, random_state=0).fit(
        X, y
    )
    X_test = tables.heart(300)
    y_test = X_test.pop("target")
    splits = {"X_train": X, "y_train": y, "X_test": X_test, "y_test": y_test}
    ex = es.Explainer(model, X, y, train=(X, y))
    return {
        "es": es,
        "model": model,
        "X": X,
        "y": y,
        "ex": ex,
        "result": ex.ale("age"),
        **splits,
    }


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name
)
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    names = {} if page.name in FIRST_READ else readers_names()
    for code in blocks(page):
        with joblib.parallel_config(
            "sequential"
        ):  # starting workers would take longer than the fits
            exec(compile(code, str(page), "exec"), names)
        pyplot.close("all")


def test_the_gallery_holds_the_pictures_that_its_page_makes_and_shows():
    text = (ROOT / "docs" / "gallery.md").read_text(encoding="utf-8")
    stored = {picture.name for picture in (ROOT / "docs" / "gallery").glob("*.png")}
    stored.remove("report.png")  # report.py makes it, for the page on reports
    assert stored == set(re.findall(r'save(?:fig)?\(\s*"(\w+\.png)"', text))
    assert stored == set(re.findall(r"\(gallery/(\w+\.png)\)", text))


def test_the_manual_builds_strictly_with_every_public_name(tmp_path):
    pytest.importorskip("mkdocs")
    command = [
        sys.executable,
        "-m",
        "mkdocs",
        "build",
        "--strict",
        "--site-dir",
        tmp_path,
    ]
    build = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert build.returncode == 0, build.stderr
    reference = (tmp_path / "api.html").read_text(encoding="utf-8")
    assert [
        name
        for name in es.__all__
        if not re.search(rf'id="effectscope[\w.]*\.{name}"', reference)
    ] == []
