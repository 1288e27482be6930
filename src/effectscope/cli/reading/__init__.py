"""From a file, as people really save it, to a frame of typed columns.

`dataset` leads. `delimited`, `workbook` and `parquet` each give a table of cells,
`roles` says which columns are wanted, and `cells` gives those their types. The table's
index counts lines or rows, so that a message can say where a fault is.
"""
