"""Commented examples of the keys that a modeller will want, for a new project file."""

import json
from collections.abc import Iterator, Mapping

from tabsra.config.controls import Controls
from tabsra.config.model import ModelSettings
from tabsra.config.project import Project

_HEADING = "## Examples to adapt. To use one, remove the # before it and before its section."


def stubs(
    project: Project, numbers: Mapping[str, float], categories: Mapping[str, list[str]]
) -> str:
    """Write the examples on the table's own inputs, given their medians and their categories.

    Lines that start with `# ` are settings, and those with `## ` explain them.
    """
    lines = ["", _HEADING]
    for depth, key, example, meaning in _examples(project, numbers, categories):
        indent = "  " * depth
        lines += [f"## {indent}{meaning}"] * bool(meaning) + [
            f"# {indent}{key}: {example}".rstrip()
        ]
    return "\n".join(lines) + "\n"


def _examples(
    project: Project, numbers: Mapping[str, float], categories: Mapping[str, list[str]]
) -> Iterator[tuple[int, str, str, str | None]]:
    def stub(section: type[Project | ModelSettings | Controls], key: str, example: object) -> tuple:
        text = json.dumps(example) if example else ""  # escaped, so that no name ends the comment
        return int(section is not Project), key, text, section.model_fields[key].description

    number, median = next(iter(numbers.items()), (None, 0.0))
    category, levels = next(((n, v) for n, v in categories.items() if len(v) > 2), (None, []))
    names, median = [*numbers, *categories], int(median) if median.is_integer() else median
    yield stub(Project, "model", None)
    yield stub(ModelSettings, "form", "scorecard")
    if project.positive:
        yield 0, "points", "{score: 600, odds: 50, pdo: 20}", "The scale of the scorecard's points."
    if project.time:
        yield 0, "test_period", "{first: YYYY-MM-DD}", "The dates of the test rows."
    if number:
        yield stub(Project, "monotone", {number: "increasing"})
        yield stub(Project, "scenarios", {"down by a fifth": {number: "-20%"}})
    yield stub(Project, "controls", None)
    if category:
        yield stub(Controls, "order", {category: sorted(levels)})
        yield stub(Controls, "merge", {category: [levels[-2:]]})
    if number:
        yield stub(Controls, "bins", {number: [median]})
        yield stub(
            Controls, "edits", [{"input": number, "at_least": median, "like": median, "reason": ""}]
        )
    yield stub(Controls, "missing_never_helps", names[:1])
    yield stub(Controls, "max_inputs", min(12, len(names)))
    yield stub(Controls, "forbid_switches", [{"by": names[0]}])
    if names[1:]:
        yield stub(Controls, "require_switches", [{"input": names[0], "by": names[-1]}])
    if project.positive:
        yield stub(Controls, "event_rate", 0.05)
