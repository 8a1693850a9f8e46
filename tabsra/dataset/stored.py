"""The rows that a stored version was trained and tested on, by the rules of its format."""

from dataclasses import replace
from datetime import date

import pandas as pd

from tabsra.dataset.labelled import Labelled, label_rows
from tabsra.dataset.rows import Rows
from tabsra.dataset.split import Split, hashed_rows, latest_rows, split_rows
from tabsra.dataset.units import input_hashes, row_hashes
from tabsra.project import Project


def split_as_stored(
    frame: pd.DataFrame, project: Project, inputs: list[str], format: int, day: date
) -> tuple[Labelled, Rows, Split]:
    """Split a table as a version did on its `day`. Format 1 divided copies, and dated customers."""
    labelled = label_rows(frame, project, day if format > 1 else None)
    rows = labelled.rows(inputs, project)
    if format > 1:
        return labelled, rows, split_rows(rows, project)
    key = labelled.frame.get(project.group or project.id)
    rows = replace(rows, unit=row_hashes(input_hashes(rows.X), key))
    is_test = hashed_rows(rows.unit) if rows.time is None else latest_rows(rows.time)
    return labelled, rows, Split("inputs" if rows.time is None else "time", ~is_test, is_test)
