"""What the training and the test rows have in common, and which rows repeat others."""

import numpy as np
import pandas as pd

from tabsra.dataset.entities import Entity, find_entities, twin_share
from tabsra.dataset.labelled import identities
from tabsra.dataset.rows import Rows
from tabsra.dataset.split import Split
from tabsra.dataset.units import are_copies, input_hashes, is_profile
from tabsra.project import Project
from tabsra.records import Record


class Copies(Record):
    """Rows that repeat an earlier row's inputs and outcome."""

    rows: int
    #: Identical inputs nearly always have the same outcome, as they would not by coincidence.
    beyond_chance: bool
    #: The mean outcome with the copies, and with each row counted once.
    mean: float
    mean_without: float


class Overlap(Record):
    """The repeats in a table."""

    #: Test rows whose `id`, `group`, `inputs` or undeclared `entity` a training row also has.
    shared: dict[str, int]
    copies: Copies | None
    entity: Entity | None
    #: The share of test rows that a training row nearly repeats, outcome and all.
    twins: float


def find_overlap(frame: pd.DataFrame, rows: Rows, split: Split, project: Project) -> Overlap:
    """Count the repeats among the usable rows. With `count`, the table says what repeats."""
    keys = {key: frame[name] for key in ("id", "group") if (name := getattr(project, key))}
    entity = copies = None
    twins = 0.0
    if project.count:
        keys.pop("id", None)
    else:
        # A declared customer's other dates are no copies, however alike they are.
        same = identities(frame, rows.X, project, None if project.group else rows.y)
        copies = _copies(same, rows)
    if not project.group and not project.count:
        others = frame.drop(columns=filter(None, [project.target, project.id, project.weight]))
        entity = next(iter(find_entities(others, rows.y, rows.unit)), None)
        twins = 0.0 if entity else twin_share(rows.take(split.is_train), rows.take(split.is_test))
    keys["inputs"] = pd.Series(input_hashes(rows.X))
    keys |= {"entity": frame[entity.column]} if entity else {}
    shared = {key: _shared(values, split) for key, values in keys.items()}
    return Overlap(shared=shared, copies=copies, entity=entity, twins=twins)


def _shared(values: pd.Series, split: Split) -> int:
    codes = pd.factorize(values)[0]
    return int(np.isin(codes[split.is_test & (codes >= 0)], codes[split.is_train]).sum())


def _copies(same: np.ndarray, rows: Rows) -> Copies | None:
    repeats = pd.DataFrame({"same": same, "y": rows.y}).duplicated().to_numpy()
    is_copy = repeats & ~is_profile(same, rows.y)
    if not is_copy.any():
        return None
    return Copies(
        rows=is_copy.sum(),
        beyond_chance=are_copies(same, rows.y),
        mean=np.average(rows.y, weights=rows.weight),
        mean_without=np.average(rows.y[~is_copy], weights=rows.weight[~is_copy]),
    )
