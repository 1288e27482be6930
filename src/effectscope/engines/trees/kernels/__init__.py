"""Serial numba kernels that release the GIL. Their callers allocate all their memory.

Words used throughout:

- A *rank* stands for a cell's value: see `routing`. A *line* is a column's ranks.
- A *word* is 64 bits, one for each of 64 rows. A set of rows is an array of words.
- A *player* is a feature in the game of SHAP values. Several columns may share one.

The worked examples share one tree and three rows::

    a <= 0 ? --yes--> 10                      a    b    leaf
       | no                           row 0  -1    1     10
    b <= 0 ? --yes--> 20              row 1   1   -1     20
       | no                           row 2   1    1     40
       40

Half of the training rows went each way at each split.
"""
