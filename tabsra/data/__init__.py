"""Label the rows, choose the inputs and hold out the test rows."""

from tabsra.data.dataset import Dataset, DataSummary, prepare
from tabsra.data.reading import project_table
from tabsra.data.rows import Rows
from tabsra.data.schema import Bins, Column, Distribution, Schema, Value, is_quantity

__all__ = [
    "Bins",
    "Column",
    "DataSummary",
    "Dataset",
    "Distribution",
    "Rows",
    "Schema",
    "Value",
    "is_quantity",
    "prepare",
    "project_table",
]
