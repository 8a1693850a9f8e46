"""Leaks: inputs that give the target away, and cases on both sides of the split."""

import json
from collections.abc import Iterator

from tabsra.assessment.leak_search import MAX_LEAK_ROWS, find_leaks
from tabsra.config import Policy
from tabsra.core.checks import Check, judge
from tabsra.core.formatting import count, listing, number, percent
from tabsra.data import Dataset

_MAX_NAMED = 6
#: While one of these fails, the test figures cannot be believed.
LEAKS = ("leak.inputs", "leak.score", "leak.id", "leak.entity")


def leak_checks(data: Dataset, policy: Policy) -> list[Check]:
    """Search the training rows for leaks, and report what the two sides have in common."""
    return [
        _input_check(data, policy),
        *_overlap_checks(data, policy),
        *_entity_check(data, policy),
        *_copies_check(data, policy),
        *_stray_check(data),
    ]


def _input_check(data: Dataset, policy: Policy) -> Check:
    project, rows = data.project, data.train
    leaks, strongest = find_leaks(rows, project.is_binary, policy)
    message = "No blatant leak was found. Only a person can rule out a subtler one."
    action, gravest = "", max(leaks, key=lambda leak: leak.strength, default=None)
    if leaks:
        found = [
            f"{listing(leak.columns)} give{'s' * (len(leak.columns) == 1)} the outcome "
            f"({project.target}) away {leak.how}"
            for leak in leaks[:_MAX_NAMED]
        ] + [f"and {count(len(leaks) - _MAX_NAMED, 'more rule')}"] * (len(leaks) > _MAX_NAMED)
        message = (
            f"Suspected leak: {'; '.join(found)}. If such an input is recorded after the "
            "decision, the model will do far worse in use than its figures suggest."
        )
        names = [*project.drop, *dict.fromkeys(name for leak in leaks for name in leak.columns)]
        line = f"drop: {json.dumps(names, ensure_ascii=False)}"
        action = f"Put `{line}` in the project file and run again."
        if any(leak.columns[1:] for leak in leaks):
            action += " Of inputs that leak only together, those known at the decision may stay."
    return Check(
        id="leak.inputs",
        title="Inputs that give the outcome away",
        status="fail" if leaks else "pass",
        value=gravest.strength if gravest else strongest,
        threshold=gravest.limit if gravest else policy.leak_single,
        n=min(len(rows), MAX_LEAK_ROWS),
        message=message,
        action=action,
    )


def _overlap_checks(data: Dataset, policy: Policy) -> Iterator[Check]:
    n = len(data.test)
    for key, noun in (("id", "case"), ("group", "customer")):
        if (shared := data.summary.shared.get(key)) is None:
            continue
        column, grave = getattr(data.project, key), shared / n > policy.max_shared_ids
        yield Check(
            id=f"leak.{key}",
            title=f"{noun.capitalize()}s on both sides of the test",
            status="fail" if grave else "warn" if shared else "pass",
            value=shared / n,
            threshold=policy.max_shared_ids,
            n=n,
            message=f"The model learned from the same {noun} ({column}) as in "
            f"{count(shared, 'test row')} ({percent(shared / n)}), which can flatter the test."
            if shared
            else f"No value of {column} is among both the training and the test rows.",
            action=f"Keep one row per case, or put `group: {column}` in the project file."
            * bool(shared),
        )


def _entity_check(data: Dataset, policy: Policy) -> Iterator[Check]:
    entity, share, n = data.summary.entity, data.summary.twins, len(data.test)
    fact = (
        f"For {percent(share, 0)} of a sample of test rows, a training row has the same values in "
        "most inputs, and nearly always the same outcome."
    )
    if entity:
        shared = data.summary.shared["entity"]
        share, alike = shared / n, [*entity.steady[:3], *["outcome"] * entity.outcomes_alike]
        fact = (
            f"Rows with the same {entity.column} also tend to have the same {listing(alike)}. "
            f"Training had that {entity.column} for {count(shared, 'test row')} ({percent(share)})."
        )
    if entity or share:
        yield judge(
            "leak.entity",
            "Customers that the project does not declare",
            value=share,
            at_most=policy.max_shared_ids,
            n=n,
            worst="warn" if entity and not entity.outcomes_alike else "fail",
            concern="One customer or loan seems to fill several rows, on both sides of the test.",
            fact=fact,
            action=f"Put `group: {entity.column}` in the project file."
            if entity and entity.is_key
            else "Add the customer’s or the loan’s key to the table, and name it under `group`.",
        )


def _copies_check(data: Dataset, policy: Policy) -> Iterator[Check]:
    if copies := data.summary.copies:
        n, write = len(data.y), percent if data.project.is_binary else number
        yield judge(
            "leak.copies",
            "Repeated rows",
            value=copies.rows / n,
            at_most=policy.max_copies,
            n=n,
            worst="warn" if copies.beyond_chance else "pass",
            concern="The table seems to hold copies of its rows.",
            fact=f"{count(copies.rows, 'row')} ({percent(copies.rows / n)}) "
            f"repeat{'s' * (copies.rows == 1)} an earlier row’s inputs and outcome. "
            + (
                f"Counting each once, the {'event rate' if data.project.is_binary else 'mean'} is "
                f"{write(copies.mean_without)}; with them it is {write(copies.mean)}."
                if copies.beyond_chance
                else "The outcomes do not show whether these are copies or coincidences."
            ),
            action="If they are copies, remove them: the scores follow the table as it is.",
        )


def _stray_check(data: Dataset) -> Iterator[Check]:
    if dates := data.summary.stray_dates:
        n = data.summary.left_out.get("a stray date", 0)
        yield Check(
            id="data.dates",
            title="Stray dates",
            status="warn",
            value=len(dates),
            threshold=0,
            n=data.summary.rows,
            message=f"In {data.project.time}, {listing(dates, 4)} {'lie' if dates[1:] else 'lies'} "
            f"in the future, or far beyond all other dates. That leaves out "
            f"{count(n, 'row')} with an outcome.",
            action="Correct these dates at their source.",
        )
