"""Whether the project's controls and scenarios fit the inputs, asked before any training."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.config.columns import code_number
from tabsra.config.controls import MISSING
from tabsra.core.errors import InputError, did_you_mean
from tabsra.core.formatting import listing
from tabsra.data.reader import fold
from tabsra.data.schema import Column, Schema, Value


def require_fitting(project: Project, schema: Schema) -> None:
    """Refuse a control or a scenario for a column that is no input, or of the wrong kind."""
    named = [
        (f"controls.{k}", n) for k, n in project.controls.named_columns() if k != "forbid_switches"
    ]
    shocks = [pair for scenario in project.scenarios.values() for pair in scenario.items()]
    for key, name in [*named, *(("scenarios", name) for name, _ in shocks)]:
        if name not in schema:
            kind = "a numeric" if key == "controls.bins" else "an"
            raise InputError(
                f"`{key}` names the column {name!r}, which is not {kind} input of the model."
            )
    for edit in project.controls.edits:
        if edit.like is not None and not schema[edit.input].is_number:
            value_of(edit.like, edit.input, schema[edit.input])
    for name, shock in shocks:
        if shock.set is not None:
            value_of(shock.set, name, schema[name])
        elif not schema[name].is_number:
            raise InputError(f"{name!r} holds categories, so a scenario can only `set` it.")


def value_of(text: str, name: str, column: Column) -> Value:
    """Read a value that the project file gives an input."""
    categories = {fold(category): category for category in column.bins.rare + column.bins.common}
    if fold(text) in categories or fold(text) == MISSING:
        return categories.get(fold(text))
    number = float(pd.to_numeric(code_number(text), errors="coerce"))
    if (
        column.is_number
        and np.isfinite(number)
        and (code_number(text) == text or number in column.bins.special)
    ):
        return number
    why = "no number" if column.is_number else "none of its training categories"
    hint = did_you_mean(text, column.bins.common)
    raise InputError(f"The project file gives {name!r} the value {text!r}, which is {why}.{hint}")


def unmatched(project: Project, schema: Schema) -> Iterator[str]:
    """Name the categories in the controls that no row has, and so may be misspelt."""
    for name, column in schema.items():
        known = {*map(fold, column.bins.common + column.bins.rare), MISSING}
        named = [] if column.is_number else project.controls.named_values(name)
        if absent := [f"“{value}”" for value in named if fold(value) not in known]:
            yield f"No training row has {listing(absent, last='or')} in {project.label(name)}."


def outside_order(project: Project, name: str, column: Column) -> list[str]:
    """Return the common categories of an ordered input that its order leaves out."""
    listed = set(map(fold, project.controls.order[name]))
    for group in (set(map(fold, group)) for group in project.controls.merge.get(name, [])):
        listed |= group if listed & group else set()
    return [category for category in column.bins.common if fold(category) not in listed]
