"""The OpenAPI description of the versions that are served now."""

from collections.abc import Mapping
from importlib import metadata
from typing import Any

from tabsra.api.contract import MAX_BYTES, MAX_CASES, REQUEST_ID, REQUEST_ID_PATTERN
from tabsra.api.following import Served

_REFUSALS = {
    401: "The key is missing or wrong.",
    409: "The request id was used before, for other cases.",
    413: f"The request has over {MAX_CASES:,} cases or {MAX_BYTES:,} bytes.",
    422: "A case does not fit the model. `faults` names the fields.",
    503: "No approved and whole version can be served, or the log cannot be written.",
}
_FAULT = {
    "case": {"type": "integer"},
    "field": {"type": ["string", "null"]},
    "message": {"type": "string"},
}
_REFUSAL = {
    "type": "object",
    "required": ["error"],
    "properties": {
        "error": {"type": "string"},
        "faults": {"type": "array", "items": {"type": "object", "properties": _FAULT}},
    },
}


def describe(models: Mapping[str, Served]) -> dict[str, Any]:
    """Return the document."""
    schemas, paths = {"refusal": _REFUSAL}, {}
    for name, served in models.items():
        schemas[f"{name}.case"], schemas[f"{name}.answer"] = served.contract.schemas()
        paths[f"/models/{name}/decisions"] = {"post": _operation(name, served.decider.version)}
    return {
        "openapi": "3.1.0",
        "info": {"title": "tabsra decisions", "version": metadata.version("tabsra")},
        "paths": paths,
        "security": [{"key": []}],
        "components": {
            "schemas": schemas,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(name: str, version: int) -> dict[str, Any]:
    refusals = {
        str(s): {"description": why, **_json(_named("refusal"))} for s, why in _REFUSALS.items()
    }
    answered = {"description": "One answer for each case.", **_one_or_many(f"{name}.answer")}
    header = {
        "name": REQUEST_ID,
        "in": "header",
        "schema": {"type": "string", "pattern": REQUEST_ID_PATTERN},
    }
    return {
        "operationId": f"decide-{name}",
        "summary": f"Decide one case or a list, now with version {version}",
        "parameters": [header | {"description": "A repeated id gets its first answer again."}],
        "requestBody": {"required": True, **_one_or_many(f"{name}.case")},
        "responses": {"200": answered, **refusals},
    }


def _one_or_many(name: str) -> dict[str, Any]:
    return _json(
        {"oneOf": [_named(name), {"type": "array", "items": _named(name), "maxItems": MAX_CASES}]}
    )


def _named(name: str) -> dict[str, str]:
    return {"$ref": f"#/components/schemas/{name}"}


def _json(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}
