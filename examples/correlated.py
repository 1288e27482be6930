"""Correlated features: importance, then ALE with bands, a pair, a category and a
classifier.

Usage: python correlated.py [bike_hour.csv]
"""

import tables
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from sklearn.model_selection import train_test_split

import effectscope as es

data = tables.read(tables.bikes)
X = data[["hr", "workingday", "weathersit", "temp", "atemp", "hum", "windspeed"]]
X_train, X_test, y_train, y_test = train_test_split(X, data["cnt"], random_state=0)
model = HistGradientBoostingRegressor(random_state=0).fit(X_train, y_train)
ex = es.Explainer(model, X_test, y_test, categorical=["workingday", "weathersit"])

# Shuffled alone, either temperature would leave its twin to stand in for it.
importance = ex.importance(
    ["hr", "workingday", "weathersit", ("temp", "atemp"), "hum", "windspeed"]
)
print(importance.to_frame())

effects = ex.ale(
    ["hr", "temp", "atemp", "hum", "weathersit", ("hr", "workingday")], bands=True
)
effects.save("correlated_ale.png")

classifier = HistGradientBoostingClassifier(random_state=0).fit(
    X_train, y_train > y_train.median()
)
busy = es.Explainer(classifier, X_test).ale(["hr", "temp"], bands=True)
busy.save("correlated_classifier.png")
