"""A sheet, typed as the project file says."""

from collections.abc import Collection, Mapping

import pandas as pd

from tabsra.config import Project
from tabsra.config.columns import code_as_written
from tabsra.core.errors import InputError, did_you_mean
from tabsra.core.formatting import listing
from tabsra.data.reader import Kind, Sheet, Table, respell_columns, type_columns
from tabsra.data.reader.numbers import is_unit
from tabsra.data.reader.values import TRUTHS


def declared_kinds(project: Project) -> dict[str, Kind]:
    """Return the kind of each column that the project file settles."""
    marker = project.model.marker
    named: list[tuple[Kind, Collection[str | None]]] = [
        ("key", [project.id, project.group]),
        ("category", [*project.categories, project.target if project.positive else None]),
        ("category", [keys.column for keys in project.score_columns if keys.order]),
        ("category", [marker.column] if marker else []),
        ("number", [keys.column for keys in project.score_columns if keys.scale or keys.higher]),
        ("number", [*project.special, *project.quantities]),
        ("number", [project.weight, project.count, project.exposure]),
        ("date", [project.time]),
    ]
    return {name: kind for kind, names in named for name in names if name}


def declared_units(project: Project) -> dict[str, str]:
    """Return those of the project file's units that a cell could hold."""
    return {name: about.unit for name, about in project.columns.items() if is_unit(about.unit)}


def project_table(sheet: Sheet, project: Project, expected: Collection[str] = ()) -> Table:
    """Type a sheet as the project says, with the project's spelling of the columns' names."""
    sheet = respell_columns(sheet, [*expected, *(name for _, name in project.named_columns())])
    require_column(sheet.cells, "target", project.target)
    return typed(sheet, declared_kinds(project), project, declared_units(project))


def typed(
    sheet: Sheet,
    kinds: Mapping[str, Kind | None],
    project: Project,
    units: Mapping[str, str],
    flags: Collection[str] = (),
) -> Table:
    """Type a sheet in the project's notation. In the columns `flags`, yes is 1 and no is 0."""
    codes = number_words(project, flags)
    notation = project.decimal, project.dates, project.date_origin
    return type_columns(sheet, kinds, *notation, units, codes)


def number_words(project: Project, flags: Collection[str]) -> dict[str, Mapping[str, float]]:
    """Return, by column, the words in lower case that stand for numbers."""
    words: dict[str, Mapping[str, float]] = dict.fromkeys(flags, TRUTHS)
    for name, special in project.special.items():
        own = {str(code_as_written(code)).lower(): code for code in special}
        words[name] = {**words.get(name, {}), **own}
    return words


def require_column(frame: pd.DataFrame, key: str, name: str) -> None:
    """Refuse a table that lacks a column which the project file names under `key`."""
    if name not in frame:
        hint = did_you_mean(name, frame.columns) or f" It has {listing(map(repr, frame), 12)}."
        raise InputError(f"`{key}` names the column {name!r}, which the data does not have.{hint}")
