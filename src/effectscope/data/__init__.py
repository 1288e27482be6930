"""Any table as typed columns and back, and the checks of what users pass with it."""

from effectscope.data.features import Change, Feature
from effectscope.data.lookup import Lookup, Resolution, Term
from effectscope.data.model_columns import ModelColumns
from effectscope.data.per_row import Data
from effectscope.data.reading import read_table
from effectscope.data.table import Table

__all__ = [
    "Change",
    "Data",
    "Feature",
    "Lookup",
    "ModelColumns",
    "Resolution",
    "Table",
    "Term",
    "read_table",
]
