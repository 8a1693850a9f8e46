"""The governed run. It makes as little anew as it can: a card, an assessment, or a model."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from tabsra.config import Project
from tabsra.config.stored import StoredSettings
from tabsra.core.errors import InputError
from tabsra.core.secrets import BlockReader
from tabsra.core.stages import stage, timing
from tabsra.data.validation import Validation, load_suite
from tabsra.registry.events import CardMade, Entry, Revised, RunInputs, Trained
from tabsra.registry.history import Version
from tabsra.report.branding import Branding
from tabsra.report.card import Card, Provenance, Refusal
from tabsra.report.evidence import EVIDENCE, StoredEvidence
from tabsra.report.pdf import write_with_evidence
from tabsra.workflows.workspace import CARD, REPORT, RunResult, Workspace


@dataclass(frozen=True)
class Plan:
    """What the store already has for a run's inputs."""

    #: The report of a run on the very same inputs.
    same: Entry[CardMade] | None = None
    #: Else the version that has the same model, and its card that has the same assessment.
    version: Version | None = None
    assessed: Entry[CardMade] | None = None

    @classmethod
    def of(cls, space: Workspace, inputs: RunInputs) -> Self:
        """Look the fingerprints up. A rejection is final, so a rejected version is not revised."""
        history, damage = space.registry.history(), space.registry.damage
        for entry in reversed(history.of(CardMade)):
            if entry.event.fingerprint == inputs.fingerprint and not damage(entry):
                version = history.version(entry.version) if entry.version else None
                if not version or version.status == "rejected":
                    return cls(entry, version)
                if entry is version.cards[-1] and (entry is version.run or not damage(version.run)):
                    return cls(entry, version)
        for version in reversed(history.versions):
            is_same = version.run.event.model_fingerprint == inputs.model_fingerprint
            if is_same and version.status != "rejected" and not damage(version.run):
                wanted = inputs.assessment_fingerprint
                cards = (c for c in version.cards[::-1] if c.event.assessment_fingerprint == wanted)
                return cls(None, version, next((c for c in cards if not damage(c)), None))
        return cls()

    def place(self, space: Workspace, project: Project) -> dict[str, Any]:
        """Number the card that is to be made, and say how it follows the version's earlier ones."""
        if not (version := self.version):
            return {"version": len(space.registry.history().versions) + 1}
        cards, approval = version.cards, version.approval
        last = max(card.event.assessment for card in cards)
        seen = cards[approval.event.card - 1] if approval else cards[-1]
        seen = version.run if space.registry.damage(seen, [EVIDENCE]) else seen
        before = space.evidence(seen, StoredEvidence).project
        return {
            "version": version.number,
            "assessment": self.assessed.event.assessment if self.assessed else last + 1,
            "card": len(cards) + 1,
            "earlier_cards": [dict(card.event, at=card.at, by=card.by) for card in cards],
            "revises": seen.event.card,
            "revised": before.changes_to(StoredSettings.of(project)),
        }


def run_project(space: Workspace, by: str, read_block: BlockReader | None = None) -> RunResult:
    """Bring the store up to date with the project file and its data, one run at a time."""
    project, registry = space.project, space.registry
    suite, branding = load_suite(project, space.folder), Branding.of(project, space.folder)
    with timing() as timings, registry.exclusive("training"), registry.staging() as scratch:
        files = stage("Fetch the data", space.fetch, retry=True)(project.data, scratch, read_block)
        graph = space.graph()
        provenance = Provenance.of(space.path, project, suite, files, branding.sha256, graph)
        plan, known = Plan.of(space, provenance), {"by": by, "provenance": provenance}
        if plan.same:
            return _result(space, plan.same, False, timings)
        with registry.staging() as staged:
            if plan.assessed:
                found = json.loads(registry.path(plan.assessed, EVIDENCE).read_bytes())
            else:
                from tabsra.workflows.train import train_and_assess  # imports torch

                found = train_and_assess(space, files, graph, suite, plan.version, staged, timings)
            if isinstance(found, Validation):
                refusal = Refusal.of(project, checks=found.checks(), validation=found, **known)
                stage("Write the report", write_with_evidence)(staged / REPORT, refusal, branding)
                entry = stage("Store the result", _store)(staged, space, refusal)
            else:
                settled, own = project.with_objective(found["objective"]), list(branding.templates)
                place = plan.place(space, settled)
                card = Card.on(found, settled, own_templates=own, **place, **known)
                (staged / "project.yaml").write_bytes(space.text)
                stage("Write the model card", write_with_evidence)(staged / CARD, card, branding)
                labelled = found["data"]["labelled_sha256"]
                entry = stage("Store the result", _store)(staged, space, card, labelled)
    return _result(space, entry, True, timings)


def needs_only_a_card(space: Workspace) -> bool:
    """Say whether a run would do no more than write a new card. Only local data is looked at."""
    project, data = space.project, space.project.data
    if data.path and not data.credentials and "://" not in data.path:
        with suppress(InputError):  # the run itself names the fault
            suite, branding = load_suite(project, space.folder), Branding.of(project, space.folder)
            files = space.fetch(data, space.folder)
            inputs = Provenance.of(
                space.path, project, suite, files, branding.sha256, space.graph()
            )
            return bool(Plan.of(space, inputs).assessed)
    return False


def _store(
    staged: Path, space: Workspace, evidence: Card | Refusal, labelled: str | None = None
) -> Entry[CardMade]:
    """Move a run's files into place and record them, in one step."""
    details = evidence.model_dump(include={"verdict", "headline", "assessment", "card"})
    details |= dict(evidence.provenance, labelled_sha256=labelled)
    with space.registry.writing() as ledger:
        number, card = evidence.version, details.get("card", 1)
        folder = f"versions/{number}" if number else f"refused/{ledger.next_number}"
        kind, folder = (Revised, f"revisions/{number}.{card}") if card > 1 else (Trained, folder)
        event = kind(**details, **space.registry.publish(staged, folder))
        return ledger.append(event, number, evidence.by)


def _result(
    space: Workspace, entry: Entry[CardMade], is_new: bool, timings: dict[str, float]
) -> RunResult:
    if not entry.version:
        return space.result(entry, is_new, timings=timings)
    version, event, said = space.version(entry.version), entry.event, {}
    if version.status == "rejected":
        decision = version.decisions[-1]
        said["rejection"] = (
            f"These inputs made version {version.number}, which {decision.by} rejected on "
            f"{decision.time:%Y-%m-%d}. Change the data or the project file to make a new one."
        )
    elif event.card > 1:
        standing = version.standing_of(version.cards[event.card - 1])
        said["revision"] = (
            f"The model was not trained again. This is its card {event.card}, on assessment "
            f"{event.assessment}{f': {standing}' if standing else ''}."
        )
    numbers = event.model_dump(include={"card", "assessment"})
    return space.result(entry, is_new, timings=timings, **numbers, **said)
