"""Audit the model against the policy.

An audit is a module with one function, `audit(subject)`, and a template of the same
name in templates/card/audits. It declares what it needs of the model in its signature, as in
`subject: Subject[Explains]`. It returns None where it has no meaning, as a cut-off has none for a
quantity, and a function `applies(project)` says so before the model is asked for anything. To add
an audit, write those two files and name it below.
"""

from importlib import import_module
from typing import get_args

from tabsra.assessment.audits.subject import AuditResult, Subject
from tabsra.scoring.protocols import Scores, lacking

#: In the order of the card.
AUDITS = (
    "shapes",
    "controls",
    "calibration",
    "experience",
    "distribution",
    "cutoff",
    "fairness",
    "alternatives",
    "segments",
    "overfit",
    "stability",
    "stress",
    "scenarios",
    "robustness",
    "explanations",
    "reasons",
    "additivity",
    "relevance",
)


def run_audit(name: str, subject: Subject[Scores]) -> AuditResult | None:
    """Run one audit under the project's policy, if the model can do what it needs."""
    module = import_module(f"{__name__}.{name}")
    if hasattr(module, "applies") and not module.applies(subject.project):
        return None
    audit = module.audit
    (need,) = get_args(audit.__annotations__["subject"])
    if not isinstance(subject.model, need):
        return AuditResult(checks=[lacking(need, f"{name}.model", f"Audit of {name}")])
    result: AuditResult | None = audit(subject)
    return result
