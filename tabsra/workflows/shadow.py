"""A version in shadow: it decides the logged cases again, and no applicant hears of it."""

from collections import Counter
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

import pyarrow as pa

from tabsra.core.errors import InputError
from tabsra.core.files import replacing, sha256_of, sha256_of_file
from tabsra.core.formatting import count, listing, percent
from tabsra.core.objectives import Objective
from tabsra.data.reader.writing import require_writable_kind, write_pieces
from tabsra.data.sources import column_of
from tabsra.registry.decisions import DECISION_ID, LoggedDecision
from tabsra.registry.events import Shadowed
from tabsra.registry.history import History, Version
from tabsra.scoring.decider import REASON_KEYS, Decider
from tabsra.scoring.scorer import DECISIONS, DECLINE
from tabsra.workflows.workspace import Workspace

MAX_CASES = 100_000
_COMPARED = ("score", "decision", *(text for text, _, _ in REASON_KEYS))
_Pair = tuple[LoggedDecision, dict[str, Any]]


def shadow(
    space: Workspace, by: str, number: int | None = None, out: Path | None = None
) -> tuple[int, Shadowed, list[str]]:
    """Hold a version against the live one's latest decisions, and record the counts.

    Return its number, the counts, and those in words. `out` gets the cases whose decision differs.
    """
    history = space.registry.history()
    live, version = history.version(None), _wanted(history, number)
    if out:
        require_writable_kind(out.name)
        space.require_own(out, ())
    logged = list(islice(space.registry.decisions.latest(live.number), MAX_CASES))
    if not logged:
        raise InputError(
            f"The service has logged no decision of version {live.number}, the live one."
        )
    decider, pairs, lacking = space.decider(version), list[_Pair](), Counter[str]()
    for given in sorted(logged, key=lambda decision: decision.number):
        lacking.update(absent := [name for name in decider.inputs if name not in given.case])
        pairs += [] if absent else [(given, decider.decide(given.case))]
    with replacing(out) if out else nullcontext() as partial:
        if out and partial:
            write_pieces([_differences(pairs, decider)], partial, out.name)
        event = Shadowed(
            data_sha256=sha256_of([decision.answer[DECISION_ID] for decision in logged]),
            out_sha256=partial and sha256_of_file(partial),
            against=live.number,
            first=logged[-1].at,
            last=logged[0].at,
            refused=len(logged) - len(pairs),
            lacking=lacking,
            **_compared(pairs),
        )
        space.registry.record(event, version.number, by)
    return version.number, event, _in_words(event, version.number, decider.scorer.project.objective)


def _wanted(history: History, number: int | None) -> Version:
    waiting = [version for version in history.versions if version.status == "candidate"]
    if number is None and not waiting:
        raise InputError("No candidate waits for approval. Name a version with --version.")
    return waiting[-1] if number is None else history.version(number)


def _compared(pairs: list[_Pair]) -> dict[str, Any]:
    moves = Counter((given.answer["decision"], own["decision"]) for given, own in pairs)
    declined = (
        (g.answer, own) for g, own in pairs if g.answer["decision"] == own["decision"] == DECLINE
    )
    return {
        "cases": len(pairs),
        "decisions": {old: {new: moves[old, new] for new in DECISIONS} for old in DECISIONS},
        "other_reasons": sum(_reasons(given) != _reasons(own) for given, own in declined),
        "mean_score": fmean(own["score"] for _, own in pairs) if pairs else None,
        "mean_score_given": fmean(given.answer["score"] for given, _ in pairs) if pairs else None,
    }


def _reasons(answer: dict[str, Any]) -> set[str]:
    return {answer[name] for _, name, _ in REASON_KEYS} - {None}


def _differences(pairs: list[_Pair], decider: Decider) -> pa.Table:
    """List the cases whose decision differs or, where there are no decisions, all of them."""
    rows = [
        (g, own)
        for g, own in pairs
        if g.answer["decision"] != own["decision"] or not own["decision"]
    ]
    names = filter(None, [DECISION_ID, decider.id_field, *_COMPARED])
    columns: dict[str, list[Any]] = {"at": [given.at for given, _ in rows]}
    columns |= {name: [given.answer.get(name) for given, _ in rows] for name in names}
    columns |= {f"shadow_{name}": [own[name] for _, own in rows] for name in _COMPARED}
    return pa.table({name: column_of(values) for name, values in columns.items()})


def _in_words(found: Shadowed, number: int, objective: Objective) -> list[str]:
    period = f"from {found.first[:16]} to {found.last[:16]} UTC".replace("T", " ", 2)
    total = count(found.cases + found.refused, "decision")
    lines = [
        f"Version {number} in shadow of version {found.against}, on its last {total}, {period}."
    ]
    if found.refused:
        lacks = listing(f"{name} ({n:,})" for name, n in found.lacking.items())
        lines.append(
            f"{found.refused:,} of those cases are left out, as the log lacks inputs that it "
            f"needs: {lacks}. Once it is approved, a request without them is refused."
        )
    if found.mean_score is None or found.mean_score_given is None:
        return lines
    moves = {
        (a, b): n for a, own in found.decisions.items() for b, n in own.items() if n and a != b
    }
    if objective.classes:
        differing, compared = sum(moves.values()), count(found.cases, "decision")
        lines.append(
            f"{differing:,} of {compared} would differ ({percent(differing / found.cases)})."
        )
        lines += [f"  {old} to {new}: {n:,}" for (old, new), n in moves.items()]
        if both := found.decisions[DECLINE][DECLINE]:
            other = f"{found.other_reasons:,} would be declined for another set of inputs"
            lines.append(f"Of the {both:,} that both decline, {other}.")
    means = map(objective.write, (found.mean_score, found.mean_score_given))
    return [*lines, "The mean score would be {}, and was {}.".format(*means)]
