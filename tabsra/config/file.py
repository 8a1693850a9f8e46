"""Project files on disk."""

import io
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap

from tabsra.config.base import Section
from tabsra.config.project import Project
from tabsra.core.errors import InputError

AnySection = TypeVar("AnySection", bound=Section)


def load_project(path: Path) -> Project:
    """Read and check a project file."""
    return read_project(path)[0]


def read_project(path: Path) -> tuple[Project, bytes]:
    """Read and check a project file, and return it with the very bytes that were read."""
    try:
        # YAML 1.2, in which `yes` stays a word and a repeated key is an error.
        settings = YAML(typ="safe", pure=True).load(content := path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read the project file {path}: {error.strerror}.") from error
    except (YAMLError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML{_where(error)}.") from error
    if not isinstance(settings, dict):
        raise InputError(f"{path} is not a project file. `tabsra init` drafts one from a table.")
    return parse_project(settings, str(path)), content


def parse_project(settings: dict[str, object], source: str) -> Project:
    """Check a whole project's settings."""
    return parse_section(Project, settings, source)


def parse_section(kind: type[AnySection], settings: object, source: str) -> AnySection:
    """Check one section's settings, and name each fault in them."""
    try:
        return kind.model_validate(settings)
    except ValidationError as error:
        faults = "; ".join(_describe(fault) for fault in error.errors())
        raise InputError(f"In {source}: {faults}") from error


def project_text(project: Project) -> str:
    """Write out what the project sets, with a comment that explains each key."""
    settings = CommentedMap(project.model_dump(exclude_unset=True))
    for key, value in settings.items():
        if key in ("positive", "negative", "ignore") and len(value) == 1:
            settings[key] = int(value[0]) if _is_plain_integer(value[0]) else value[0]
        if key == "special":
            settings[key] = {name: list(map(_plain, codes)) for name, codes in value.items()}
        if key == "data" and list(value) == ["path"]:
            settings[key] = value["path"]
        if description := Project.fields_by_key()[key].description:
            settings.yaml_set_comment_before_after_key(key, before=description)
    settings.fa.set_block_style()  # one key to a line, also when no value is a list
    writer, stream = YAML(), io.StringIO()
    writer.default_flow_style = None
    writer.width = 100
    writer.dump(settings, stream)
    return stream.getvalue()


def _plain(code: float | str) -> float | str:
    return int(code) if isinstance(code, float) and code.is_integer() else code


def _is_plain_integer(text: str) -> bool:
    return text.isascii() and text.isdigit() and str(int(text)) == text


def _where(error: Exception) -> str:
    mark = getattr(error, "problem_mark", None)
    problem = getattr(error, "problem", None) or str(error).splitlines()[0]
    return f" at line {mark.line + 1}: {problem}" if mark else f": {problem}"


def _describe(fault: ErrorDetails) -> str:
    key = ".".join(map(str, fault["loc"]))
    if fault["type"] == "missing":
        return f"`{key}` is missing"
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "model_type":
        message = "this needs `key: value` lines below it"
    elif fault["type"] != "value_error":
        message += f", not {str(fault['input'])[:40]!r}"
    return f"`{key}`: {message}" if key else message
