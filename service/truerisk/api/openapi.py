"""The OpenAPI document. Routes read their own bodies, so the bodies' schemas are added here."""

import json
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import TypeAdapter

from truerisk.api.problems import documented

_REFERENCE = "#/components/schemas/"
_PLACEHOLDER = "x-body"
_bodies: list[Any] = []


def takes_json(body: Any, examples: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The `openapi_extra` of a route whose body is this type."""
    _bodies.append(body)
    content: dict[str, Any] = {_PLACEHOLDER: len(_bodies) - 1} | ({"examples": examples} if examples else {})
    return {"requestBody": {"required": True, "content": {"application/json": content}}}


def document(app: FastAPI) -> dict[str, Any]:
    built = get_openapi(title=app.title, version=app.version, description=app.description, routes=app.routes)
    schemas = built["components"]["schemas"]
    bodies, definitions = _body_schemas(taken=set(schemas))
    built["components"]["schemas"] = dict(sorted((schemas | definitions).items()))
    for operations in built["paths"].values():
        for operation in operations.values():
            if content := operation.get("requestBody", {}).get("content", {}).get("application/json"):
                content["schema"] = bodies[content.pop(_PLACEHOLDER)]
            common = documented(401, 403, 422, 503) if "security" in operation else documented(403, 422)
            responses = operation["responses"] | {str(status): response for status, response in common.items()}
            operation["responses"] = dict(sorted(responses.items()))
    # FastAPI's own shape for a 422, which is never sent.
    for name in ("HTTPValidationError", "ValidationError"):
        built["components"]["schemas"].pop(name, None)
    return built


def _body_schemas(taken: set[str]) -> tuple[list[Any], dict[str, Any]]:
    """Each body's schema, and the models that they refer to. One named like an answer's model gets a suffix."""
    inputs = [(index, "validation", TypeAdapter(body)) for index, body in enumerate(_bodies)]
    bodies, shared = TypeAdapter.json_schemas(inputs, ref_template=_REFERENCE + "{model}")  # type: ignore[arg-type]
    text = json.dumps([list(bodies.values()), shared["$defs"]])
    renamed = {name: f"{name}Input" for name in taken & shared["$defs"].keys()}
    for old, new in renamed.items():
        text = text.replace(f'"{_REFERENCE}{old}"', f'"{_REFERENCE}{new}"')
    schemas, definitions = json.loads(text)
    return schemas, {renamed.get(name, name): schema for name, schema in definitions.items()}
