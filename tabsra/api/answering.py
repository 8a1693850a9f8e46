"""From a request's body to its logged answer."""

import asyncio
import json
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from tabsra.api.contract import MAX_CASES
from tabsra.api.following import Follower, Served
from tabsra.api.journal import Journal
from tabsra.api.metrics import Metrics
from tabsra.registry.decisions import DECISION_ID, Request

#: Cases of a list that are decided before other requests get a turn.
_TURN = 20


class RefusalError(Exception):
    """A request that gets no decision, with its HTTP status."""

    def __init__(
        self, status: int, message: str, faults: list[dict[str, Any]] | None = None
    ) -> None:
        self.status, self.body = status, {"error": message} | ({"faults": faults} if faults else {})


class Desk:
    """Answers one project's requests."""

    def __init__(self, follower: Follower, metrics: Metrics) -> None:
        self.follower, self._metrics = follower, metrics
        self.journal = Journal(follower.space.registry.log_writer())

    async def answer(self, id: str, body: bytes) -> str:
        """Return the answer as JSON, once it is logged. A known id gets its first answer."""
        try:
            served, cases = self._accept(body)
        except RefusalError:  # the first answer holds, whatever is served now
            if first := await self.journal.find(id):
                return _repeated(first, body)
            raise
        decide, is_list = served.decider.decide, isinstance(cases, list)
        answers = []
        for position, case in enumerate(cases if is_list else [cases], 1):
            answers.append(answer := decide(case))
            answer[DECISION_ID] = f"{id}/{position}" if is_list else id
            if not position % _TURN:
                await asyncio.sleep(0)
        at = datetime.now(UTC).isoformat(timespec="milliseconds")
        texts = to_json(cases).decode(), to_json(answers if is_list else answers[0]).decode()
        request = Request(id, at, served.decider.version, *texts)
        if (first := await self.journal.append(request)) != request:
            return _repeated(first, body)
        self._metrics.count_decisions(self.follower.name, answers)
        return request.answers

    def _accept(self, body: bytes) -> tuple[Served, Any]:
        if not (served := self.follower.served):
            raise RefusalError(503, self.follower.state)
        try:
            return served, served.contract.parse(body)
        except ValidationError as error:
            if error.errors(include_input=False)[-1]["type"] == "too_long":
                raise RefusalError(413, f"A list may have up to {MAX_CASES:,} cases.") from None
            faults = served.contract.faults(error)
            raise RefusalError(422, faults[0]["message"], faults) from None


def _repeated(first: Request, body: bytes) -> str:
    """Give the first answer again, if the cases are the same in all that was logged of them."""
    with suppress(ValueError, AttributeError, RecursionError):
        logged, sent = json.loads(first.cases), json.loads(body)
        pairs = zip(logged, sent, strict=True) if isinstance(logged, list) else [(logged, sent)]
        if type(logged) is type(sent) and all(a.items() <= b.items() for a, b in pairs):
            return first.answers
    raise RefusalError(409, "This request id was used before, for other cases.")
