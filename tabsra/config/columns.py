"""What a project file says about one column: its label, its reasons and what is expected of it."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, PlainSerializer, model_validator

from tabsra.config.base import AnyCase, Section, Text

Direction = Annotated[Literal["increasing", "decreasing"], AnyCase]

#: A code in letters, such as SAS's `.N`, is held as a number: its letters in base 36, counted down
#: from here. No real code has such a fraction, and the short ones are exact in single precision.
_FIRST_LETTER_CODE = -1_000_000.5


def code_number(code: object) -> object:
    """Return the number that stands for a code in letters, and any other code as it is."""
    if isinstance(code, str) and (word := re.fullmatch(r"\.?([A-Za-z]{1,8})", code)):
        return _FIRST_LETTER_CODE - int(word[1], 36)
    return code


def code_as_written(code: float) -> float | str:
    """Return the letters that a code stands for, or else its number."""
    letters = _FIRST_LETTER_CODE - code
    return np.base_repr(int(letters), 36) if letters > 0 and letters.is_integer() else code


Code = Annotated[float, BeforeValidator(code_number), PlainSerializer(code_as_written)]


class Wording(Section):
    """One reason as an applicant reads it. A plain text stands for `text`."""

    text: Text = ""
    code: Text = ""

    @model_validator(mode="before")
    @classmethod
    def _plain_text(cls, given: Any) -> Any:
        return given if isinstance(given, dict | Wording) else {"text": given}


class ReasonTexts(Section):
    """A column's `reason`: one wording for all its values, or one for each kind of value."""

    single: Wording = Wording()
    by_value: dict[Text, Wording] = {}
    #: The code of any reason on this input that has none of its own.
    code: Text = ""

    @classmethod
    def parse(cls, given: object) -> "ReasonTexts":
        """Read the forms that the project file allows."""
        if not isinstance(given, dict) or ("text" in given and set(given) <= {"text", "code"}):
            return cls.model_validate({"single": given})
        by_value = {key: wording for key, wording in given.items() if key != "code"}
        return cls.model_validate({"by_value": by_value, "code": given.get("code")})


def _checked_reason(given: object) -> object:
    ReasonTexts.parse(given)
    return {str(k): v for k, v in given.items()} if isinstance(given, dict) else str(given)


class ColumnText(Section):
    """How a column is presented, and what is expected of it."""

    label: Text = ""
    """The name that readers see."""
    unit: Text = ""
    """The unit of its values. A cell in another unit, such as `5%` among `EUR`, is unreadable."""
    reason: Annotated[str | dict[str, Any], BeforeValidator(_checked_reason)] = ""
    """Its wording as a reason for a decline: one text, or one per side, category or code."""
    codes: dict[Code, Text] = {}
    """What each special code, or each code of a protected column, means."""
    fixed: bool = False
    """An applicant cannot change it, so a case sheet never suggests that."""
    required: bool = False
    """A decision that hangs on its being missing is referred, though training had such cases."""
    expect: Direction | None = None
    """How the score should move as the column rises. Audited, where `monotone` is enforced."""


def distinct_labels(labels: Mapping[str, str]) -> dict[str, str]:
    """Add the column's name to each label that several columns share."""
    uses = Counter(labels.values())
    return {name: f"{text} ({name})" if uses[text] > 1 else text for name, text in labels.items()}
