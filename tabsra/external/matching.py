"""Matching an ONNX file to a project: which columns it takes, and which class is the event."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.core.errors import InputError, did_you_mean
from tabsra.core.formatting import count, listing
from tabsra.data import Dataset
from tabsra.data.reader import fold, label
from tabsra.data.reader.values import known_spelling
from tabsra.data.roles import set_aside
from tabsra.external.graph import Graph, numbers
from tabsra.external.models import OnnxModel, Reading

#: Standard errors by which the outcomes must run against an assumed reading, for it to be refused.
_CLEARLY = 3.0
_PROBES, _NO_CATEGORY = 100, "\N{SYMBOL FOR NULL}"


@dataclass(frozen=True, repr=False)
class Match:
    """A file, and the table's columns in the order in which it takes them."""

    graph: Graph
    content: bytes
    inputs: list[str]
    is_order_assumed: bool

    @classmethod
    def of(
        cls, content: bytes, frame: pd.DataFrame, project: Project, expected: Collection[str]
    ) -> Self:
        """Take the project's list, or the file's own names, or else the table's inputs in order."""
        graph = Graph(content, str(project.model.file))
        stated = project.model.inputs or _by_name(graph, frame)
        inputs = stated or _by_count(graph, frame, project, expected)
        if len(feeds := graph.feeds_of(len(inputs))) != len(inputs):
            raise InputError(
                f"{graph.name} takes {count(len(feeds), 'column')}, but `model.inputs` lists "
                f"{len(inputs)}."
            )
        barred = [project.target, project.incumbent and project.incumbent.column]
        for name, feed in zip(inputs, feeds, strict=True):
            if name in barred or (values := frame[name]).dtype.kind == "M":
                raise InputError(
                    f"{graph.name} takes {name!r}, but the target, the incumbent and dates cannot "
                    "be inputs."
                )
            is_text = values.dtype.kind != "f" and np.isnan(numbers(values.dropna())).any()
            if is_text and not feed.takes_text:
                raise InputError(
                    f"{graph.name} takes a number where the table has text, in {name!r}. Export "
                    "the model with its encoder, or give the table as the model was given it."
                )
        return cls(graph, content, inputs, not stated)

    def model(self, data: Dataset) -> OnnxModel:
        """Find the event among the outputs, and refuse a file that does not score every row."""
        project, name = data.project, self.graph.name
        spellings = self._spellings(data.train.X)
        model = OnnxModel(
            project, Reading(inputs=self.inputs, spellings=spellings), self.graph, self.content
        )
        width = _whole_outputs(model, data.train.X).shape[1]
        classes = self.graph.classes if len(self.graph.classes) == width else []
        if width > 1 and not project.positive:
            raise InputError(
                f"{name} gives {width} numbers for each case, but the target is a quantity."
            )
        classes = classes or list(map(str, range(width))) * (width > 1)
        outputs, is_assumed = _event(classes, data) if classes else ([0], False)
        chosen = [classes[i] for i in outputs if classes]
        assumptions = ["it takes the table’s columns in the table’s order"] * self.is_order_assumed
        assumptions += [f"its class {listing(chosen, last='or')} is the event"] * is_assumed
        reading = model.reading.model_copy(
            update={"outputs": outputs, "classes": chosen, "assumptions": assumptions}
        )
        model = replace(model, reading=reading)
        train, _ = (_valid_scores(model, rows.X) for rows in (data.train, data.test))
        if is_assumed and data.train.trend(train, data.train.y, ~np.isnan(train)) < -_CLEARLY:
            raise InputError(
                f"The classes of {name} are {listing(classes)}, which are not the target’s values, "
                f"and {listing(chosen)} is likelier where the event did not occur. Name the class "
                "that is the event with `model.positive`."
            )
        return model

    def _spellings(self, X: pd.DataFrame) -> dict[str, dict[str, str]]:
        """Where the graph has several spellings of a category, find which one this input knows."""
        cases, found = _fullest(X), dict[str, dict[str, str]]()

        def outputs(name: str, text: str) -> np.ndarray:
            columns = [
                cases[n] if n != name else pd.Series("x", cases.index, name=n) for n in self.inputs
            ]
            return np.nan_to_num(self.graph.run(columns, found | {name: {"x": text}}), nan=-1)

        for name, feed in zip(self.inputs, self.graph.feeds_of(len(self.inputs)), strict=True):
            for value in X[name].drop_duplicates() if feed.takes_text else ():
                category = "" if pd.isna(value) else label(value)
                if len(options := self.graph.vocabulary.options(category)) == 1:
                    continue
                unknown, tried = (
                    outputs(name, _NO_CATEGORY),
                    {text: outputs(name, text) for text in options},
                )
                known = [
                    text for text in options if not _are_alike(tried[text], unknown)
                ] or options[:1]
                if not all(_are_alike(tried[text], tried[known[0]]) for text in known):
                    raise InputError(
                        f"In {name!r}, {self.graph.name} tells {listing(map(repr, known))} apart, "
                        "which tabsra reads as one value. Put the model's scores in a column, "
                        "and use `kind: scores`."
                    )
                found.setdefault(name, {})[category] = known[0]
        return found


def _are_alike(one: np.ndarray, other: np.ndarray) -> bool:
    return bool(np.allclose(one, other, rtol=1e-5, atol=1e-6))


def _fullest(X: pd.DataFrame) -> pd.DataFrame:
    return X.loc[X.count(axis=1).nlargest(_PROBES).index]


def _by_name(graph: Graph, frame: pd.DataFrame) -> list[str]:
    """Converters turn all but letters and digits into underscores."""
    columns = {_plain(name): name for name in frame}
    found = [f.name if f.name in frame else columns.get(_plain(f.name)) for f in graph.feeds]
    if all(found) and all(feed.width == 1 for feed in graph.feeds):
        return list(map(str, found))
    if graph.feeds[1:]:
        absent = next((f for f, n in zip(graph.feeds, found, strict=True) if not n), graph.feeds[0])
        raise InputError(
            f"{graph.name} takes {absent.name!r}, which is no single column of the data."
            f"{did_you_mean(absent.name, frame.columns)} List the columns that it takes, in its "
            "order, under `model.inputs`."
        )
    return []


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", fold(name))


def _by_count(
    graph: Graph, frame: pd.DataFrame, project: Project, expected: Collection[str]
) -> list[str]:
    aside, width = set_aside(frame, project, expected), graph.feeds[0].width
    inputs = [name for name in frame.columns.drop(project.target) if name not in aside]
    with_protected = [name for name in frame if name in {*inputs, *project.protected}]
    if found := next((own for own in (inputs, with_protected) if len(own) == width), None):
        return found
    raise InputError(
        f"{graph.name} takes {count(width, 'column') if width else 'columns'} without names, and "
        f"the table has {count(len(inputs), 'input')}. List the columns that it takes, in its "
        "order, under `model.inputs`."
    )


def _event(classes: list[str], data: Dataset) -> tuple[list[int], bool]:
    """Return the positions of the event's classes, and whether that is a guess."""
    project, spelled = data.project, known_spelling(classes)
    stated = project.model.positive
    named = [spelled(value) for value in ([stated] if stated else project.positive)]
    found = [i for i, name in enumerate(classes) if name in named]
    if not found and (stated or len(classes) > 2):
        raise InputError(
            f"Name the event with `model.positive`: the classes of {project.model.file} are "
            f"{listing(classes)}."
        )
    are_targets = {*named, *map(spelled, data.summary.non_events)} >= set(classes)
    return found or [1], not (stated or are_targets)


def _whole_outputs(model: OnnxModel, X: pd.DataFrame) -> np.ndarray:
    outputs = model.outputs(_fullest(X))
    if np.isnan(outputs).all():
        raise InputError(
            f"{model.graph.name} gives no score for the table’s rows. Check that it takes these "
            f"columns, with their categories spelled alike: {listing(model.reading.inputs, 12)}."
        )
    return outputs


def _valid_scores(model: OnnxModel, X: pd.DataFrame) -> np.ndarray:
    if not (lost := np.isnan(scores := model.score(X))).any():
        return scores
    name, project, cases = model.graph.name, model.project, X[lost]
    if not np.isnan(model.outputs(cases)).any():
        what = (
            f"predictions that the objective {project.objective.name} does not allow. Set "
            "`objective: squared`"
        )
        what = (
            "numbers outside 0 to 1. Export it with its probabilities" if project.positive else what
        )
        raise InputError(f"{name} gives {what}.")
    empty = list(cases.columns[cases.isna().any()])
    cause = f"missing values in {listing(empty)}" if empty else "a category that it does not know"
    raise InputError(
        f"{name} gives no score for some rows, which have {cause}. Export it with the steps that "
        "prepare such rows, or leave them out of the data."
    )
