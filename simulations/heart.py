"""Refit intervals on the Cleveland heart data: python -m simulations.heart heart.csv
[figure.png].
"""

import sys

import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.model_selection import train_test_split

import effectscope as es

FEATURES = ["age", "trestbps", "chol", "thalach", "oldpeak"]


def main(path, figure=None):
    heart = pd.read_csv(path, na_values="?").dropna()
    X, y = heart.drop(columns="target"), heart.target > 0
    X_train, _, y_train, _ = train_test_split(
        X, y, test_size=0.2, stratify=y, random_state=42
    )
    model = GradientBoostingClassifier(
        learning_rate=0.01,
        max_depth=3,
        n_estimators=300,
        subsample=0.7,
        random_state=42,
    ).fit(X_train, y_train)
    explainer = es.Explainer(model, X, train=(X_train, y_train), n_jobs=1)
    print(explainer.dependence(FEATURES, span=2 / 3, robust=3).thresholds().round(2))
    curves = explainer.dependence(FEATURES, bands=es.Bootstrap(refit=True))
    print(curves.thresholds().round(2).to_string())
    if figure:
        curves.save(figure, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
