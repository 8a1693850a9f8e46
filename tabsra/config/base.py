"""What every section of a project file has in common."""

from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic.fields import FieldInfo

from tabsra.core.errors import did_you_mean


def _as_text(value: object) -> object:
    """YAML reads 2024, 1.5, true and 2024-01-31 as other things than the text that was meant."""
    return value if isinstance(value, list | dict) else str(value)


def as_list(value: object) -> object:
    """Take a lone value for a list of one."""
    return value if isinstance(value, list) else [value]


def _lower(value: object) -> object:
    return value.strip().lower().replace("favorable", "favourable") if type(value) is str else value


Text = Annotated[str, BeforeValidator(_as_text)]
Texts = Annotated[list[Text], BeforeValidator(as_list)]
AnyCase = BeforeValidator(_lower)


class Section(BaseModel):
    """Settings whose keys are checked. A key without a value keeps its default."""

    model_config = ConfigDict(
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        hide_input_in_errors=True,
        serialize_by_alias=True,
    )

    @classmethod
    def fields_by_key(cls) -> dict[str, FieldInfo]:
        """Return the fields under the names that a project file gives them."""
        return {field.alias or name: field for name, field in cls.model_fields.items()}

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        settings = {str(key).lower(): value for key, value in given.items()}
        if len(settings) < len(given):
            raise ValueError("a key is given twice, in different letter case")
        known = cls.fields_by_key()
        for key in settings:
            if key not in known:
                raise ValueError(f"unknown key {key!r}.{did_you_mean(key, known)}")
        return {key: value for key, value in settings.items() if value is not None}
