"""Claim frequency: what have boosted trees found that the GLM lacks? Needs LightGBM and
statsmodels.

Usage: python insurance.py [policies.csv]
"""

import numpy as np
import tables
from lightgbm import LGBMRegressor
from sklearn.model_selection import train_test_split
from statsmodels.formula.api import poisson

import effectscope as es

FACTORS = ["age", "power", "area"]

policies = tables.read(tables.policies).astype({"area": "category"})
train, test = train_test_split(policies, random_state=0)

glm = poisson("claims ~ age + power + area", train, exposure=train["years"]).fit(disp=0)
trees = LGBMRegressor(objective="poisson", num_leaves=3, n_estimators=200, verbose=-1)
trees.fit(train[FACTORS], train["claims"], init_score=np.log(train["years"]))

curves = {}
importances = {}
for name, model in {"GLM": glm, "boosted trees": trees}.items():
    ex = es.Explainer(
        model, test, "claims", exposure="years", scale="link", outcome="claims"
    )
    curves[name] = ex.ale(FACTORS)
    importances[name] = ex.importance(FACTORS)

# A relativity is the rate of claims as a multiple of the base policy's.
base = {"age": 45, "power": 7, "area": "country"}
relativities = es.overlay(curves, reference=base, ratio=True)
relativities.save("insurance_relativities.png")

importance = es.overlay(importances)
print(importance.to_table().to_string(index=False))
