"""Housing: partial dependence of numbers, a category and a map, and centred ICE lines.

Usage: python housing.py [california_housing.csv]
"""

import pandas as pd
import tables
from sklearn.ensemble import HistGradientBoostingRegressor

import effectscope as es

X = tables.read(tables.housing)
y = X.pop("median_house_value")
X["age"] = pd.cut(
    X.pop("housing_median_age"),
    [0, 15, 30, 45, 100],
    labels=["new", "recent", "older", "old"],
)
model = HistGradientBoostingRegressor(random_state=0).fit(X, y)
ex = es.Explainer(
    model,
    X,
    labels={"median_income": "Median income ($10,000)", "age": "Age of the houses"},
)

effects = ex.pdp(["median_income", "population", "age", ("longitude", "latitude")])
effects.save("housing_pdp.png", columns=2)
print(ex.pdp("age").to_frame())

lines = ex.ice("median_income", rows=0.1, centered=True, color="latitude")
lines.save("housing_ice.png")
