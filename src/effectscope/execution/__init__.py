"""Running a task on row blocks, on threads or Dask, on resamples and on refits."""
