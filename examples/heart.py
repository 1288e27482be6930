"""Heart disease: SHAP dependence of a grid-searched classifier, with thresholds and
their intervals, and which of them the data bear out.

Usage: python heart.py [heart.csv]
"""

import tables
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.model_selection import GridSearchCV

import effectscope as es

LABELS = {
    "age": "Age (years)",
    "trestbps": "Resting blood pressure (mm Hg)",
    "chol": "Cholesterol (mg/dl)",
    "thalach": "Maximum heart rate (per minute)",
    "oldpeak": "ST depression",
}

X = tables.read(tables.heart).dropna()
y = X.pop("target")
grid = {"max_depth": [2, 3], "n_estimators": [25, 50]}
search = GridSearchCV(
    GradientBoostingClassifier(random_state=0), grid, scoring="neg_log_loss"
).fit(X, y)
ex = es.Explainer(search, X, train=(X, y), labels=LABELS)

# Refits put the model's own variance into the intervals.
# They reuse the search's best settings.
effects = ex.dependence(list(LABELS), bands=es.Bootstrap(replicates=60, refit=True))
thresholds = effects.thresholds()
print(thresholds.round(2).to_string(index=False))
effects.save("heart.pdf")

# Papers publish the crossings of a wider LOWESS curve. A straight line has one too, so
# the data bear one out only where they show a landmark whose interval holds it.
published = ex.dependence(list(LABELS), span=2 / 3, robust=3).thresholds()
evidence = ex.evidence(list(LABELS))
verdicts = published[["feature", "threshold"]].merge(
    evidence.to_frame()[["feature", "p_effect", "p_nonlinear", "shape"]]
)
places = evidence.landmarks()
verdicts["borne out"] = [
    any((places.feature == feature) & (places.lower <= at) & (at <= places.upper))
    for feature, at in zip(verdicts["feature"], verdicts["threshold"], strict=True)
]
print(verdicts.round(3).to_string(index=False))
evidence.save("heart-evidence.pdf")
