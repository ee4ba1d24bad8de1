"""The application: its routers, and the node that they share."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache

from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline

from truerisk import __version__
from truerisk.api import (
    catalogue,
    comparison,
    datasets,
    definitions,
    health,
    openapi,
    problems,
    reports,
    runs,
    samples,
    shares,
)
from truerisk.api.access import Gate
from truerisk.api.inputs import check_parameters
from truerisk.api.middleware import Doorway
from truerisk.settings import Settings
from truerisk.workers.node import running

ROUTERS = [
    runs.router,
    comparison.router,
    reports.router,
    shares.router,
    samples.router,
    definitions.router,
    datasets.router,
    catalogue.router,
    health.router,
]

_DESCRIPTION = """\
Post a population, or a data set, and an estimator. Get back the empirical risk, the true risk, noise, bias and
variance, each exact or with a standard error.

To begin, open **POST /v1/runs**, press *Try it out*, choose an example and press *Execute*.
"""


def create_app(settings: Settings, trusted_workspace: str | None = None) -> FastAPI:
    """The app, on a migrated database. With `trusted_workspace` it asks for no key, and must not be given a socket."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Gate]]:
        async with running(settings, serves=True) as node:
            app.state.node = node
            yield {"gate": Gate(node, trusted_workspace)}

    app = FastAPIOffline(
        title="truerisk",
        version=__version__,
        description=_DESCRIPTION,
        redoc_url=None,
        # curl shows nothing for a redirect, where a 404 can say what is wrong.
        redirect_slashes=False,
        lifespan=lifespan,
        dependencies=[Depends(check_parameters)],
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"defaultModelsExpandDepth": 0, "validatorUrl": None},
    )
    for router in ROUTERS:
        app.include_router(router)
    problems.install(app)
    app.add_middleware(Doorway)
    app.openapi = cache(lambda: openapi.document(app))  # type: ignore[method-assign]
    return app
