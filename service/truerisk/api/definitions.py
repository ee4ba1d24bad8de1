"""Named populations and estimators. The two have the same routes."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Path, Query, Response
from pydantic import BaseModel, Field

from truerisk.api import names, splicing
from truerisk.api.access import Authenticated
from truerisk.api.inputs import JsonBody, Limit
from truerisk.api.names import BUILT_IN, NAME_PATTERN
from truerisk.api.openapi import takes_json
from truerisk.api.problems import Problem, documented
from truerisk.core.estimators import AnyEstimator
from truerisk.core.populations import Population
from truerisk.store import definitions
from truerisk.store.definitions import Role
from truerisk.workers import errands

router = APIRouter(tags=["Populations and estimators"])

Name = Annotated[str, Path(description="The name.")]
NewName = Annotated[str, Path(pattern=NAME_PATTERN, description="Up to 100 letters, digits, `_`, `.` and `-`.")]


class NamedDefinition(BaseModel):
    """A population or an estimator that a request can refer to by name."""

    name: str = Field(description="What to put in a request, in place of the definition.")
    built_in: bool = Field(description="Built-in ones are in every workspace, and read-only.")
    definition: dict[str, Any] = Field(description="What the name stands for.")


class DefinitionPage(BaseModel):
    """Definitions, in the order of their names."""

    items: list[NamedDefinition] = Field(description="This page's definitions.")
    next_cursor: str | None = Field(description="The `cursor` of the next page; null on the last.")


def _add_routes(role: Role, schema: Any) -> None:
    built_in = BUILT_IN[role]

    def check_writable(name: str) -> None:
        if name in built_in:
            raise Problem(409, f"The {role} {name!r} is built in, and read-only. Store yours under another name.")

    @router.get(
        f"/v1/{role}s",
        name=f"list_{role}s",
        description=f"The workspace's {role}s and the built-in ones.",
        response_model=DefinitionPage,
    )
    async def list_all(
        caller: Authenticated,
        limit: Limit = 200,
        cursor: Annotated[str, Query(description="The previous page's `next_cursor`.")] = "",
    ) -> Response:
        known = {*built_in, *await caller.read(definitions.names, role)}
        wanted = sorted(name for name in known if name > cursor)[: limit + 1]
        texts = await caller.read(definitions.get_many, role, wanted)
        texts |= {name: json.dumps(built_in[name]) for name in wanted if name in built_in}
        items = [
            (name, splicing.spliced({"name": name, "built_in": name in built_in}, definition=text))
            for name, text in sorted(texts.items())
        ]
        return splicing.page(items, limit)

    @router.get(
        f"/v1/{role}s/{{name}}",
        name=f"get_{role}",
        description=f"The definition of a stored or built-in {role}.",
        response_model=dict[str, Any],
        responses=documented(404),
    )
    async def get(caller: Authenticated, name: Name) -> Response:
        definition = await names.look_up(caller, role, name)
        if definition is None:
            raise Problem(404, await names.not_found(caller, role, name))
        return splicing.answer(json.dumps(definition))

    @router.put(
        f"/v1/{role}s/{{name}}",
        name=f"put_{role}",
        description=f"Store a definition under a name. Runs keep their own copy of the {role} that they used.",
        response_model=dict[str, Any],
        responses={201: {"model": dict[str, Any], "description": "The name is new"}}
        | documented(400, 404, 409, 413, 415),
        openapi_extra=takes_json(schema),
    )
    async def put(caller: Authenticated, name: NewName, body: JsonBody) -> Response:
        check_writable(name)
        async with names.resolved(caller, body) as definition:
            await caller.compute(errands.check_definition, role, definition, caller.node.settings)
        text = json.dumps(definition)
        is_new = await caller.write(definitions.put, role, name, text)
        return splicing.answer(text, 201 if is_new else 200, {"Location": f"/v1/{role}s/{name}"})

    @router.delete(
        f"/v1/{role}s/{{name}}",
        name=f"delete_{role}",
        description=f"Forget a stored {role}. Runs that used it are not affected.",
        status_code=204,
        responses=documented(404, 409),
    )
    async def delete(caller: Authenticated, name: Name) -> None:
        check_writable(name)
        if not await caller.write(definitions.delete, role, name):
            raise Problem(404, await names.not_found(caller, role, name))


_add_routes("population", Population)
_add_routes("estimator", AnyEstimator)
