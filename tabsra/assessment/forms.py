"""The three forms side by side: why one was taken, and what each step of complexity buys."""

from collections.abc import Mapping

from tabsra.assessment.comparison import Difference, difference
from tabsra.core.records import Estimate, Record
from tabsra.core.scorecard import FORMS, Form, FormTrial
from tabsra.core.statistics import bootstrap_weights, estimate
from tabsra.data import Dataset
from tabsra.scoring.protocols import Refits


class FormResult(Record):
    """One form, as it was fitted to all training rows, before any edits."""

    inputs: int
    switches: int
    #: Its result inside the training rows, which alone decides. None if they were too few.
    trial: FormTrial | None
    #: The key under `controls` that this form cannot obey, if any.
    barred_by: str
    #: The primary metric on the test rows, and its lead over the form before.
    test: Estimate
    gain: Difference | None


def compare_forms(
    models: Mapping[Form, Refits], trials: Mapping[Form, FormTrial], data: Dataset
) -> dict[Form, FormResult]:
    """Score each form on the test rows. A model that has only one form has no comparison."""
    if len(models) < len(FORMS):
        return {}
    rows, project, weights = data.test, data.project, bootstrap_weights(data.test)
    results, before = {}, None
    for form in FORMS:
        model = models[form]
        if model.scorecard and project.controls.edits:  # which would flatter attention
            left_out = ["edits", *["require_switches"] * (form == "scorecard")]
            controls = project.controls.model_copy(update={key: [] for key in left_out})
            model = model.refit(
                data.train, project.model.seed, project.model_copy(update={"controls": controls})
            )
        draws = project.objective.primary(rows.y, model.score(rows.X), weights)
        results[form] = FormResult(
            inputs=len(data.schema) - len(model.unused),
            switches=len(model.scorecard.switches) if model.scorecard else 0,
            trial=trials.get(form),
            barred_by=project.controls.forms().get(form, ""),
            test=estimate(draws, most=1),
            gain=None if before is None else difference(draws - before),
        )
        before = draws
    return results
