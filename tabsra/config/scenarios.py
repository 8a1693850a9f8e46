"""The project's own stress scenarios."""

from typing import Any, Self

from pydantic import model_validator

from tabsra.config.base import Section, Text


class Shock(Section):
    """What a scenario does to one input. `-20%` stands for `{times: 0.8}`."""

    times: float | None = None
    """The factor by which its numbers are multiplied."""
    add: float | None = None
    """What is added to its numbers."""
    set: Text | None = None
    """The number or category that every case gets, or `missing`."""

    @model_validator(mode="before")
    @classmethod
    def _percentage(cls, given: Any) -> Any:
        if isinstance(given, dict | Shock):
            return given
        text = str(given).replace("−", "-").replace(" ", "")
        if not (text.endswith("%") and text.startswith(("+", "-"))):
            raise ValueError(
                "write a change such as -20% or +5%, or one of `times`, `add` and `set`"
            )
        return {"times": round(1 + float(text[:-1]) / 100, 12)}

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if [self.times, self.add, self.set].count(None) != 2:
            raise ValueError("give exactly one of `times`, `add` and `set`")
        return self
