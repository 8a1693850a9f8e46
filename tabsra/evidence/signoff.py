"""The facts behind the page that records an approval."""

from typing import Literal

from tabsra.evidence.base import Evidence
from tabsra.project.policy import Loosened


class SignOff(Evidence):
    """Who made a version live, and why. Its checks are the findings that they accepted."""

    kind: Literal["signoff"] = "signoff"
    decision: str
    reason: str
    account: str
    #: Whether the card's verdict is fail.
    override: bool
    #: The obstacles that an approval set aside: `verdict`, `unnamed` or `older`.
    overridden: list[str]
    started_by: str
    started_by_account: str | None
    headline: str
    #: The score at which the decision changes; None for regression.
    cutoff: float | None
    replaces: int | None
    loosened: list[Loosened]
    #: The hashes of the version's card, evidence and weights, and of its ledger entry.
    hashes: dict[str, str]
