"""Immutable values that are saved as JSON, and the format numbers of stored documents."""

from pydantic import BaseModel, ConfigDict

#: No figure, label or sample case in a report describes fewer independent cases than this.
MIN_REPORTED = 10


class Record(BaseModel):
    """An immutable value that is saved as strict JSON."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, extra="forbid")


class Estimate(Record):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float
