"""The fit of the two printed forms from start to end, under the modeller's controls."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
import pandas as pd

from tabsra.config.controls import Controls, RequiredSwitch
from tabsra.core.errors import InputError
from tabsra.core.scorecard import FORMS, Form
from tabsra.model.backfitting import Backfit
from tabsra.model.edits import condition_of, edited
from tabsra.model.freezing import freeze
from tabsra.model.printed import Printed
from tabsra.model.sample import Outcomes
from tabsra.model.switch_search import Search
from tabsra.model.writing import term_of, write_down
from tabsra.runtime.columns import CategoricalColumn, EncodedColumn


@dataclass(frozen=True)
class Problem:
    """What the printed forms are fitted to, and under which rules."""

    columns: list[EncodedColumn]
    values: Mapping[str, pd.Series]
    outcomes: Outcomes
    controls: Controls
    max_switches: int
    #: The mean and the deviation that were taken out of the target.
    units: tuple[float, float]

    def take(self, rows: np.ndarray) -> Self:
        values = {column.name: self.values[column.name].iloc[rows] for column in self.columns}
        return replace(self, values=values, outcomes=self.outcomes[rows])

    def fit(self) -> Iterator[Printed]:
        """Yield the scorecard and then, if asked again, that with switches."""
        fit = Backfit(self.columns, self.values, self.outcomes)
        fit.start()
        fit.converge()
        fit.prune()
        if self.controls.max_inputs:
            fit.keep_at_most(self.controls.max_inputs, self.controls.needed)
        yield self._printed(fit)
        search = Search(fit, partial(_is_allowed, self.controls))
        for rule in self.controls.require_switches:
            _require(search, rule)
        search.run(self.max_switches)
        if search.fit.switches:
            search.fit.converge()
        yield self._printed(search.fit)

    def fit_only(self, forms: Collection[str]) -> dict[Form, Printed]:
        """Fit the printed ones among these forms, and go no further than they need."""
        needed = FORMS[: 2 if "switches" in forms else "scorecard" in forms]
        return {
            form: model for form, model in zip(needed, self.fit(), strict=False) if form in forms
        }

    def totals(self, model: Printed) -> np.ndarray:
        """Score these rows, on the scale of their outcomes."""
        frozen = freeze(model)
        totals = frozen.totals(frozen.read(self.values, len(self.outcomes)))
        return (totals - self.units[0]) / self.units[1]

    def _printed(self, fit: Backfit) -> Printed:
        model = write_down(fit, fit.used() | self.controls.needed, *self.units)
        return replace(model, scorecard=edited(model.scorecard, self.controls.edits, fit.columns))


def _is_allowed(controls: Controls, used: set[str], name: str, by: str) -> bool:
    if controls.max_inputs and len({name, by, *used, *controls.needed}) > controls.max_inputs:
        return False
    return not any(ban.covers(name, by) for ban in controls.forbid_switches)


def _require(search: Search, rule: RequiredSwitch) -> None:
    fit, switch = search.fit, f"The switch of {rule.input!r} by {rule.by!r}"
    by = fit.columns[rule.by]
    if rule.is_range or rule.values:
        where = condition_of(rule, rule.by, term_of(by))
        ordered = by.n_knots if isinstance(by, CategoricalColumn) else 0
        if by.direction and (where.is_range or any(level < ordered for level in where.levels)):
            raise InputError(f"{switch} would break `monotone` for {rule.by!r}.")
        inside = where.holds(fit.answers(rule.by))[fit.branches[rule.input][0].rows]
        if inside.all() or not inside.any():
            raise InputError(f"{switch} has no training rows on one side of its condition.")
        fit.add_switch(rule.input, where)
    elif found := search.best(rule.input, [rule.by]).where:
        search.fit = search.switched(rule.input, found)
    else:
        why = "it is monotone" if by.direction else "too few training rows differ in it"
        raise InputError(f"{switch} cannot be made, as {why}.")
