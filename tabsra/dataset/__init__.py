"""Label the rows, choose the inputs and hold out the test rows."""

from tabsra.dataset.bins import Bins, Distribution, is_quantity
from tabsra.dataset.prepare import Dataset, DataSummary, prepare
from tabsra.dataset.reading import project_table
from tabsra.dataset.rows import Rows
from tabsra.dataset.schema import Column, Schema, Value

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
