"""A first run, on data that ships with scikit-learn."""

from pathlib import Path

from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.model_selection import train_test_split

from effectscope.cli.console import say
from effectscope.explainer import Explainer
from effectscope.stats.bootstrap import Bootstrap
from effectscope.support.files import check_writable

_REFITS = 39  # the fewest that give a 95% interval
_NAMES = {
    "s2": "ldl",
    "s3": "hdl",
    "s5": "log_tg",
    "s6": "glucose",
}
_LABELS = {
    "age": "Age",
    "sex": "Sex",
    "bmi": "Body mass index",
    "bp": "Blood pressure",
    "ldl": "LDL cholesterol",
    "hdl": "HDL cholesterol",
    "log_tg": "Triglycerides (log)",
    "glucose": "Blood sugar",
}


def run_demo(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    check_writable(folder / "report.html")
    say("fitting boosted trees to the progress of diabetes in 442 patients")

    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    # Total cholesterol, and its ratio to HDL, follow from the other three lipids.
    X = X.drop(columns=["s1", "s4"]).rename(columns=_NAMES)
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.2, random_state=42
    )
    model = GradientBoostingRegressor(
        learning_rate=0.05, max_depth=2, subsample=0.7, random_state=0
    )
    model.fit(X_train, y_train)

    explainer = Explainer(
        model,
        X,
        y,
        labels=_LABELS,
        categorical="sex",
        train=(X_train, y_train),
        n_jobs=1,  # starting processes would take longer than such small refits
    )
    _write_figures(explainer, folder)
    explainer.report(
        folder / "report.html",
        held_out=(X_test, y_test),
        title="What predicts the progress of diabetes",
    )
    figures = "dependence.png, evidence.png, ale.png, pdp.png"
    print(f"\nWrote {figures} and report.html to {folder}")


def _write_figures(explainer: Explainer, folder: Path) -> None:
    leading = explainer.importance(method="shap").top(4)
    refits = Bootstrap(_REFITS, refit=True)
    dependence = explainer.dependence(leading, bands=refits)
    print(f"Where the model's SHAP curves turn ({dependence.engine} engine):\n")
    landmarks = dependence.to_table("landmarks")
    print(
        landmarks.drop(columns=["Slope before", "Slope after"]).to_string(index=False)
    )
    dependence.save(folder / "dependence.png", columns=2, thresholds=False)

    evidence = explainer.evidence(leading)
    print("\nWhat the data bear out, adjusted for the other features:\n")
    tests = evidence.to_table().filter(regex="Feature|Shape|one line|^P, ")
    print(tests.to_string(index=False))
    evidence.save(folder / "evidence.png", columns=2)

    explainer.ale(leading, bands=True).save(folder / "ale.png", columns=2)
    explainer.pdp(leading).save(folder / "pdp.png", columns=2)
