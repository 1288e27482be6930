"""What several methods share.

ALE, PDP, the M plot and SHAP dependence each take the same four steps:

1. Axes: where along each feature to look. They are fixed once, from all the rows.
2. Sums: a task that turns one block of rows into partial sums, which `Study.total`
   adds up over threads or Dask partitions.
3. Estimate: from a study to effects at the axes' points. `with_replicates` runs it on
   resamples or refits.
4. Curves: `CurveBuilder` gives each effect its band, and `effects_of` makes the result.
"""
