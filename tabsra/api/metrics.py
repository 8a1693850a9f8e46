"""What Prometheus is told. No label comes from a request."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from tabsra.api.following import Follower

_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)


class Metrics:
    """The counters of one service."""

    def __init__(self, followers: Iterable[Follower]) -> None:
        self._followers, self._registry = list(followers), CollectorRegistry()
        own: dict[str, Any] = {"namespace": "tabsra", "registry": self._registry}
        by_version = ["model", "version"]
        self._version = Gauge(
            "served_version", "The version that is served, or 0", ["model"], **own
        )
        self._decisions = cache(
            Counter("decisions", "Cases decided", [*by_version, "decision"], **own).labels
        )
        self._unusual = cache(
            Counter("unusual_cases", "Cases with an unusual input", by_version, **own).labels
        )
        seconds = Histogram(
            "request_seconds", "Time to answer", ["model", "status"], buckets=_SECONDS, **own
        )
        self._seconds = cache(seconds.labels)

    def count_decisions(self, model: str, answers: Iterable[Mapping[str, Any]]) -> None:
        for answer in answers:
            self._decisions(model, answer["version"], answer["decision"] or "").inc()
            if answer["unusual_inputs"]:
                self._unusual(model, answer["version"]).inc()

    def count_request(self, model: str, status: int, seconds: float) -> None:
        self._seconds(model, status).observe(seconds)

    def text(self) -> bytes:
        for follower in self._followers:
            served = follower.served
            self._version.labels(follower.name).set(served.decider.version if served else 0)
        return generate_latest(self._registry)
