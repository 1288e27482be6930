"""A cohort from several hospitals: where does the risk of death turn, and is that so
for both sexes? Each patient is explained by a model that never saw their hospital.

Usage: python hospitals.py [cohort.csv]
"""

import tables
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import GroupKFold, cross_validate

import effectscope as es

cohort = tables.read(tables.cohort).astype({"sex": "category"})
scores = cross_validate(
    HistGradientBoostingClassifier(max_depth=2, max_iter=60),
    cohort.drop(columns=["hospital", "died"]),
    cohort["died"],
    groups=cohort["hospital"],
    cv=GroupKFold(5),
    return_estimator=True,
    return_indices=True,
)
ex = es.Explainer.from_cv(scores, cohort, "died", groups="hospital", outcome="death")

# What the five models have learnt. Where they disagree, trust none of them.
ex.ale(["lactate", "age", "beds"]).save("hospitals_models.png", models=True)

# What the data show. `beds` has only one value for each hospital.
found = ex.evidence(["lactate", "age", "beds"])
print(found.to_table().T.to_string(header=False))

by_sex = ex.evidence("age", by="sex")
print(by_sex.to_table().T.to_string(header=False))
by_sex.curves.difference().save("hospitals_sexes.png")
