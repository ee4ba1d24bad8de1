"""Shares: URLs that open some of a run's figures without a key, for an `<img>`."""

import json
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel, Field, TypeAdapter

from truerisk.api import renderings
from truerisk.api.access import Authenticated, Caller
from truerisk.api.inputs import JsonBody
from truerisk.api.openapi import takes_json
from truerisk.api.problems import Problem, documented
from truerisk.api.reports import FigureName, gives
from truerisk.api.runs import RunId, no_such_run, succeeded
from truerisk.core.analyses.base import Lifetime
from truerisk.core.definition import Definition, Label, parse
from truerisk.core.errors import Refusal, pointer_to
from truerisk.store import runs, shares
from truerisk.store.shares import StoredShare
from truerisk.store.tables import now

router = APIRouter(tags=["Figures and reports"])


class ShareRequest(Definition):
    """Which figures to open to anyone who has their URLs."""

    figures: list[Label] = Field(min_length=1, max_length=100, description="Names from the run's `links.figures`.")
    expires_in: Lifetime | None = Field(None, description="Seconds until it ends. By default it lasts as the run does.")


class Share(BaseModel):
    """Figures that are open to anyone who has their URLs."""

    id: str = Field(description="The share's id, by which it is revoked. It opens nothing.")
    figures: list[str] = Field(description="The figures' names.")
    expires_at: datetime | None = Field(description="When it ends; null if it lasts as long as the run.")


class NewShare(Share):
    """A share with its URLs, which are shown only this once."""

    urls: dict[str, str] = Field(description="Each figure's SVG, by name. `.png` works too.")


class Shares(BaseModel):
    """A run's live shares, newest first."""

    items: list[Share] = Field(description="The shares.")


_SHARE_REQUEST = TypeAdapter(ShareRequest)


def _shown(share: StoredShare) -> Share:
    return Share(id=share.id, figures=share.figures, expires_at=share.expires_at)


async def _check_exists(caller: Caller, run_id: str) -> None:
    if await caller.read(runs.summary, run_id) is None:
        raise no_such_run(run_id)


@router.post(
    "/v1/runs/{run_id}/shares",
    status_code=201,
    responses=documented(400, 404, 409, 413, 415),
    openapi_extra=takes_json(ShareRequest),
)
async def create_share(
    request: Request, response: Response, caller: Authenticated, run_id: RunId, body: JsonBody
) -> NewShare:
    """Get unguessable URLs for some of a run's figures. They need no key, and open nothing else."""
    run, wanted = await succeeded(caller, run_id), parse(_SHARE_REQUEST, body)
    names = json.loads(run.figures or "[]")
    for index, name in enumerate(wanted.figures):
        if name not in names:
            raise Refusal(pointer_to("figures", index), renderings.no_such_figure(name, names))
    expires_at = now() + timedelta(seconds=wanted.expires_in) if wanted.expires_in else None
    added = await caller.write(shares.add, run_id, list(dict.fromkeys(wanted.figures)), expires_at)
    if added is None:
        raise no_such_run(run_id)
    share, token = added
    response.headers["Cache-Control"] = "no-store"
    urls = {name: f"{request.base_url}shares/{token}/{name}.svg" for name in share.figures}
    return NewShare(**dict(_shown(share)), urls=urls)


@router.get("/v1/runs/{run_id}/shares", responses=documented(404))
async def list_shares(caller: Authenticated, run_id: RunId) -> Shares:
    """The run's shares, without their URLs."""
    await _check_exists(caller, run_id)
    return Shares(items=list(map(_shown, await caller.read(shares.of_run, run_id))))


@router.delete("/v1/runs/{run_id}/shares", status_code=204, responses=documented(404))
async def revoke_shares(caller: Authenticated, run_id: RunId) -> None:
    """Revoke all of the run's shares."""
    await _check_exists(caller, run_id)
    await caller.write(shares.revoke, run_id)


@router.delete("/v1/runs/{run_id}/shares/{share_id}", status_code=204, responses=documented(404))
async def revoke_share(
    caller: Authenticated, run_id: RunId, share_id: Annotated[str, Path(description="The share's `id`.")]
) -> None:
    """Revoke one share."""
    if not await caller.write(shares.revoke, run_id, share_id):
        raise Problem(404, "This run has no such share. It may have expired or been revoked.")


@router.get("/shares/{token}/{name}.{format}", **gives("image/svg+xml", "image/png"))
async def get_shared_figure(
    request: Request,
    token: Annotated[str, Path(description="The secret part of a share's URL.")],
    name: FigureName,
    format: Annotated[Literal["svg", "png"], Path(description="The kind of image.")],
) -> Response:
    """A shared figure. It needs no key."""
    node = request.state.gate.node
    share = await node.database.read(shares.opened_by, token)
    if share is not None and name in share.figures:
        caller = Caller(share.workspace, node)
        # Any problem's own words could name the run or its other figures.
        with suppress(Problem):
            return await renderings.figure(request, caller, [await succeeded(caller, share.run_id)], name, format)
    raise Problem(404, "There is no such shared figure. The share may have expired or been revoked.")
