"""What a version takes and gives over HTTP. Its own inputs make the types."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field, StrictBool, StrictInt, StringConstraints, TypeAdapter, ValidationError
from typing_extensions import TypedDict  # which pydantic needs before Python 3.12

from tabsra.config.columns import code_as_written
from tabsra.data.reader import label
from tabsra.registry.decisions import DECISION_ID
from tabsra.scoring.cells import PLAIN_NUMBER
from tabsra.scoring.decider import Decider
from tabsra.scoring.scorer import DECISIONS

MAX_BYTES, MAX_CASES, MAX_TEXT, MAX_FAULTS = 4_000_000, 1000, 1000, 20
REQUEST_ID, REQUEST_ID_PATTERN = "X-Request-ID", r"^[A-Za-z0-9_.:+=@-]{1,200}$"

_Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]
_Text = Annotated[str, StringConstraints(max_length=MAX_TEXT)]
_ANY: Any = _Text | StrictInt | _Number | StrictBool | None
_ANY_IN_WORDS = f"a text of up to {MAX_TEXT:,} characters, a number, true, false or null"


class Contract:
    """Checks a request's cases, and keeps only the fields that are named here."""

    def __init__(self, decider: Decider, kept: Iterable[str]) -> None:
        """`kept` are further fields that are logged if they are sent."""
        self._decider, self._rules = decider, dict[str, str]()
        scorer, fields = decider.scorer, dict[str, Any]()
        for name in dict.fromkeys([*decider.inputs, *kept]):
            is_input = name in decider.inputs
            is_number = (
                scorer.schema[name].is_number if is_input else name == scorer.project.exposure
            )
            kind, rule = self._number(name) if is_number else (_ANY, _ANY_IN_WORDS)
            about = Field(title=scorer.project.label(name), description=self._about(name, is_input))
            fields[name] = (
                Annotated[kind, about] if is_input else NotRequired[Annotated[kind, about]]
            )
            self._rules[name] = rule
        case: Any = TypedDict("Case", fields)  # type: ignore[misc]
        self._one: TypeAdapter[Any] = TypeAdapter(case)
        self._many: TypeAdapter[Any] = TypeAdapter(
            Annotated[list[case], Field(max_length=MAX_CASES)]
        )

    def parse(self, body: bytes) -> Any:
        """Return a case, or a list of them. Raise pydantic's error if they do not fit."""
        return (self._many if body.lstrip()[:1] == b"[" else self._one).validate_json(body)

    def faults(self, error: ValidationError) -> list[dict[str, Any]]:
        """Name each field at fault, and in a list its case, counted from 1. No value is quoted."""
        found = {}
        for fault in error.errors(include_input=False, include_url=False):
            in_list = fault["loc"] and isinstance(fault["loc"][0], int)
            position, name, *_ = (*fault["loc"], None) if in_list else (None, *fault["loc"], None)
            if fault["type"] == "missing":
                message = f"{name} is required. Send null if it has no value."
            elif name:
                message = f"{name} must be {self._rules[str(name)]}."
            elif fault["type"] == "json_invalid":
                message = "The body is not JSON in UTF-8."
            else:
                message = "A case must be a JSON object."
            place = {"case": int(position or 0) + 1} if in_list else {}
            found[position, name] = place | {"field": name, "message": message}
        return list(found.values())[:MAX_FAULTS]

    def schemas(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the JSON schemas of a case and of its answer."""
        project, text = self._decider.scorer.project, str | None
        fields: dict[str, Any] = {self._decider.id_field: NotRequired[_ANY]} if project.id else {}
        fields |= dict.fromkeys(self._decider.fields, text)
        fields |= {
            "score": float,
            "decision": Literal[DECISIONS] | None,
            "version": int,
            "status": str,
        }
        fields |= {"points": float} if project.points else {}
        fields |= {"expected_total": float | None} if project.exposure else {}
        answer: Any = TypedDict("Answer", fields | {DECISION_ID: str})  # type: ignore[misc]
        return self._one.json_schema(), TypeAdapter(answer).json_schema()

    def _number(self, name: str) -> tuple[Any, str]:
        """Return the type of a numeric input or of the exposure, and that in words."""
        scorer, kind = self._decider.scorer, StrictInt | _Number | None
        words = scorer.words(name) if name in scorer.schema else {}
        texts = [PLAIN_NUMBER.pattern] * (scorer.project.decimal != ",")
        texts += ["".join(f"[{letter}{letter.upper()}]" for letter in word) for word in words]
        if texts:
            kind |= Annotated[_Text, StringConstraints(pattern=f"^({'|'.join(texts)})$")]
        if words and scorer.schema[name].is_flag:
            return kind | StrictBool, "a number, true, false or null"
        return kind, "a number, one of its codes or null" if words else "a number or null"

    def _about(self, name: str, is_input: bool) -> str:
        scorer = self._decider.scorer
        if not is_input:
            return "Optional. It has no effect on the score, and is logged."
        column = scorer.schema[name]
        if not column.is_number:
            return f"A category. Among those of training: {', '.join(column.bins.common)}."
        unit = scorer.units.get(name) or scorer.project.about(name).unit
        codes = ", ".join(label(code_as_written(code)) for code in column.bins.special)
        return "A number" + f" in {unit}" * bool(unit) + "." + f" Codes: {codes}." * bool(codes)
