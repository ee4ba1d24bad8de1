"""Replacing the names of populations and estimators in a body with their definitions."""

import json
import re
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from difflib import get_close_matches
from typing import Any, get_args

from truerisk.api.access import Caller
from truerisk.core.catalogue import ESTIMATORS, POPULATIONS
from truerisk.core.errors import Fault, Refusal
from truerisk.core.estimators import AnyEstimator
from truerisk.core.populations import Population
from truerisk.store import definitions
from truerisk.store.definitions import Role


def tags_of(union: Any) -> list[str]:
    """The values that tell the members of a tagged union apart."""
    members, field = get_args(union)[:2]
    return [get_args(member.model_fields[field.discriminator].annotation)[0] for member in get_args(members)]


NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$"
BUILT_IN: Mapping[Role, Mapping[str, Any]] = {"population": POPULATIONS, "estimator": ESTIMATORS}
KINDS: Mapping[Role, list[str]] = {"population": tags_of(Population), "estimator": tags_of(AnyEstimator)}


async def look_up(caller: Caller, role: Role, name: str) -> Any | None:
    if name in BUILT_IN[role]:
        return BUILT_IN[role][name]
    stored = await caller.read(definitions.get, role, name) if re.fullmatch(NAME_PATTERN, name) else None
    return stored and json.loads(stored)


async def not_found(caller: Caller, role: Role, name: str) -> str:
    if name in KINDS[role]:
        return f'there is no {role} named {name!r}; for that kind, write {{"kind": "{name}"}} with its fields'
    known = [*BUILT_IN[role], *await caller.read(definitions.names, role)]
    hint = "".join(f" (did you mean {close!r}?)" for close in get_close_matches(name[:100], known, n=1))
    return (
        f"there is no {role} named {name[:100]!r}{hint}; /v1/{role}s lists the names, or give an object with a `kind`"
    )


@asynccontextmanager
async def resolved(caller: Caller, body: Any) -> AsyncIterator[Any]:
    """The body without names. A refusal raised inside that points into a definition is made to point at its name."""
    replaced: dict[str, str] = {}

    async def resolve(node: Any, pointer: str) -> Any:
        for role in BUILT_IN:
            if isinstance(node, dict) and role in node:
                given, here = node[role], f"{pointer}/{role}"
                if isinstance(given, str):
                    replaced[here] = given
                    if (given := await look_up(caller, role, given)) is None:
                        raise Refusal(here, await not_found(caller, role, replaced[here]))
                # A threshold population holds another.
                node = node | {role: await resolve(given, here) if role == "population" else given}
        return node

    def as_sent(fault: Fault) -> Fault:
        for pointer, name in replaced.items():
            if fault.pointer.startswith(f"{pointer}/"):
                return Fault(pointer, f"in {name!r}, at {fault.pointer.removeprefix(pointer)}: {fault.detail}")
        return fault

    try:
        yield await resolve(body, "")
    except Refusal as refusal:
        first, *more = map(as_sent, refusal.faults)
        raise Refusal(first.pointer, first.detail, *more) from None
