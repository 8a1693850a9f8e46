"""A project's estimator behind the model protocols. Nothing else reaches into an estimator."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from tabsra.config import Project
from tabsra.core.errors import InputError
from tabsra.core.scorecard import Form, FormTrial
from tabsra.data import Rows
from tabsra.data.protected import penalised_weights
from tabsra.model.estimators import ESTIMATORS
from tabsra.model.storage import load_model, save_model
from tabsra.scoring.protocols import Refits
from tabsra.scoring.stored_model import StoredModel

_SETTINGS = {"encoding", "normalizer", "n_heads", "learning_rate", "weight_decay", "device"}
_SETTINGS |= {"form", "max_switches"}


class _Surrogate(StoredModel):
    """It is known by its contributions alone. Most of its switches only patch the fit."""

    scorecard = None


@dataclass(frozen=True, repr=False)
class GlassBox(StoredModel, Refits):
    """One of the four estimators, fitted as a project says."""

    estimator: Any = field(kw_only=True)

    @classmethod
    def of(cls, estimator: Any, project: Project) -> Self:
        frozen, shift = estimator._frozen, float(estimator.shift_)
        return cls(frozen, project, estimator.columns_, shift, estimator=estimator)

    @classmethod
    def fit(cls, rows: Rows, project: Project, **overrides: Any) -> Self:
        """Train on these rows alone."""
        return cls._fit(rows, project, overrides, every=False)[0]

    @classmethod
    def imitate(cls, rows: Rows, project: Project) -> StoredModel:
        """Fit a surrogate."""
        model = cls.fit(rows, project)
        return _Surrogate(model.frozen, project, model.inputs)

    @classmethod
    def fit_forms(cls, rows: Rows, project: Project, **overrides: Any) -> dict[Form, Self]:
        """Train every form that the model has. The one that the project takes comes first."""
        models = cls._fit(rows, project, overrides | {"form": "auto"}, every=True)
        wanted = project.model.form
        return {m.form: m for m in sorted(models, key=lambda model: model.form != wanted)}

    @classmethod
    def _fit(cls, rows: Rows, project: Project, overrides: dict, every: bool) -> list[Self]:
        controls = project.controls.only(set(rows.X)).in_units(project.scale[1])
        settings = project.model.model_dump(include=_SETTINGS, exclude_none=True) | {
            "special": {name: v for name, v in project.special.items() if name in rows.X},
            "monotone": {name: v for name, v in project.monotone.items() if name in rows.X},
            "controls": controls.model_dump(exclude_defaults=True),
            "event": project.event,
            "random_state": project.model.seed,
        }
        has_classes = bool(project.objective.classes)
        if not has_classes:
            settings |= {
                "objective": project.objective.name,
                "tweedie_power": project.tweedie_power,
            }
        kind = "FeatureAttention" if project.model.kind == "feature-attention" else "TabSRALinear"
        kind += "Classifier" if has_classes else "Regressor"
        estimator = ESTIMATORS[kind](**settings | overrides)
        y = rows.y.astype(int if has_classes else float)
        penalty = project.fairness_penalty
        weight = penalised_weights(rows, penalty, rows, project) if penalty else rows.weight
        fitted = estimator._fit_forms(rows.X, y, weight, rows.unit, every)
        for each in fitted if penalty and controls.event_rate else ():
            each._meet_event_rate(controls.event_rate, rows.X, rows.weight)
        models = [cls.of(each, project) for each in fitted]
        if not all(np.isfinite(model.total(rows.X.head(1000))).all() for model in models):
            raise InputError("Training diverged. Lower `model.learning_rate`.")
        return models

    def refit(
        self, rows: Rows, seed: int, project: Project | None = None, form: Form | None = None
    ) -> Self:
        tuned = {key: v for key, v in self.estimator.get_params().items() if key in _SETTINGS}
        same = tuned | {"form": form or self.form, "random_state": seed}
        return self.fit(rows, project or self.project, **same)

    @property
    def form(self) -> Form:
        return self.estimator.form_

    @property
    def trials(self) -> dict[Form, FormTrial]:
        return dict(self.estimator.trials_)

    def explain_without_pull(self, X: pd.DataFrame, name: str) -> pd.DataFrame:
        """For feature attention, undo the softmax's effect of one input's weight on the others."""
        if self.project.model.kind != "feature-attention":
            return self.explain(X)
        explanation = self.estimator.explain(X)
        left = (1 - explanation.attention[name]).clip(lower=1e-6)
        net = explanation.contributions.div(left / left.mean(), axis=0)
        net[name] = explanation.contributions[name]
        return net

    def facts(self) -> dict[str, Any]:
        """Describe the estimator for the card."""
        fitted, listed_apart = (
            self.estimator,
            {"special", "monotone", "categorical", "controls", "event"},
        )
        return {
            "estimator": type(fitted).__name__,
            "form": self.form,
            "shift": self.shift,
            "settings": {k: v for k, v in fitted.get_params().items() if k not in listed_apart}
            | {
                "form": self.form,
                "n_heads": fitted.n_heads_,
                "learning_rate": fitted.learning_rate_,
            },
            "curves": fitted.n_curves_,
            "parameters": fitted.n_parameters_,
            "steps": fitted.n_steps_,
        }

    def save(self, folder: Path) -> None:
        """Write safetensors and JSON; nothing is pickled."""
        save_model(self.estimator, folder)

    @classmethod
    def load(cls, folder: Path, project: Project) -> Self:
        """Read what `save` wrote."""
        return cls.of(load_model(folder), project)
