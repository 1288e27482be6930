"""A time-to-event study: a Cox model with straight lines, and whether the data agree
with it. Needs statsmodels.

Usage: python time_to_event.py [follow_up.csv]
"""

import tables
from statsmodels.formula.api import phreg

import effectscope as es

patients = tables.read(tables.follow_up)
cox = phreg("days ~ age + egfr + bmi + treated", patients, status="died").fit()
y = ("days", "died")

risk = es.Explainer(cox, patients, y, times=[365, 1095], outcome="death")
risk.pdp(["age", "egfr", "treated"]).save("time_to_event_risks.png")

hazard = es.Explainer(cox, patients, y, train=(patients, y), outcome="death")
importance = hazard.importance()
print(importance.to_table().to_string(index=False))

# The model draws one line through `egfr`. The data reject that line.
found = hazard.evidence()
print(found.to_table().T.to_string(header=False))
segmented = hazard.evidence("egfr", breakpoints=1)
print(segmented.to_table().T.to_string(header=False))
ratios = found.curves.relative_to({"age": 65, "egfr": 90, "treated": 0}, ratio=True)
ratios.save("time_to_event_ratios.png")
