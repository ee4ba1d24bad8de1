"""Commands for whoever wants results. They use the client, on a remote service or on the embedded store."""

import os
import sys
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from truerisk.cli.operations import migrated, read_settings
from truerisk.cli.terminal import fail, say, show_json

if TYPE_CHECKING:
    from truerisk.client import Client, Run

Url = Annotated[
    str | None,
    typer.Option(
        envvar="TRUERISK_URL",
        help="A service to ask, with the key in TRUERISK_API_KEY. Without it, the embedded store is used.",
        show_default=False,
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the service's JSON in place of tables.")]

_INTERRUPTED = 130


def run(
    source: Annotated[
        str, typer.Argument(metavar="FILE-OR-EXAMPLE", help="A JSON request file, an example's name, or - for stdin.")
    ] = "-",
    url: Url = None,
    as_json: AsJson = False,
    figures: Annotated[Path | None, typer.Option(metavar="DIR", help="Save each figure there, as SVG.")] = None,
    seed: Annotated[int | None, typer.Option(help="In place of the request's seed.")] = None,
) -> None:
    """Compute a request and show its result. Ctrl-C cancels the run."""
    from truerisk.cli import request_files, tables
    from truerisk.client import RunFailed

    request = request_files.read(source)
    with _connected(url, computes=True) as client:
        if request is None:
            request = _example(client.examples(), source)
        else:
            request_files.upload_data(request, client, Path(source).parent)
        if seed is not None:
            request["seed"] = seed
        if figures:
            figures.mkdir(parents=True, exist_ok=True)
        try:
            finished = _follow(client, request)
        except RunFailed as failure:
            if as_json:
                show_json(failure.run.document)
            raise
        if as_json:
            show_json(finished.document)
        else:
            tables.show_run(finished, client.url if url else None)
        for link in finished.links["figures"].values() if figures else ():
            path = Path(figures or "", Path(link).name)
            path.write_bytes(client.download(link))
            say(f"Saved {path}")


def examples(
    name: Annotated[str | None, typer.Argument(help="An example whose request to print, to start from.")] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List the examples, or print one's request."""
    from truerisk.cli import tables

    if url:
        with _connected(url) as client:
            known = client.examples()
    else:
        from truerisk.core.catalogue import EXAMPLES

        known = {key: example.model_dump() for key, example in EXAMPLES.items()}
    if name is not None:
        show_json(_example(known, name))
    elif as_json:
        show_json({"items": list(known.values())})
    else:
        tables.show_examples(known)


def runs(
    url: Url = None,
    as_json: AsJson = False,
    limit: Annotated[int, typer.Option(min=1, help="How many runs to show.")] = 20,
    status: Annotated[str | None, typer.Option(help="Only runs with this status.")] = None,
    analysis: Annotated[str | None, typer.Option(help="Only runs of this analysis.")] = None,
    estimator: Annotated[str | None, typer.Option(help="Only runs of this kind of estimator.")] = None,
    tag: Annotated[list[str] | None, typer.Option(metavar="KEY:VALUE", help="Only runs with this tag.")] = None,
) -> None:
    """List runs, newest first."""
    from truerisk.cli import tables
    from truerisk.client import Run

    filters = {"status": status, "analysis": analysis, "estimator": estimator, "tag": tag}
    with _connected(url) as client:
        found = list(islice(client.pages("/v1/runs", limit=min(limit, 100), **filters), limit))
    if as_json:
        show_json({"items": found})
    else:
        tables.show_runs([Run(document) for document in found])


def compare(
    ids: Annotated[list[str], typer.Argument(metavar="RUN RUN...", help="Runs' ids. The first is the baseline.")],
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Rank runs, and show how each differs from the first."""
    from truerisk.cli import tables

    with _connected(url) as client:
        comparison = client.compare(*ids)
        if as_json:
            show_json(comparison.document)
        else:
            tables.show_comparison(comparison, [client.get(run_id) for run_id in ids])


def _example(known: dict[str, Any], name: str) -> dict[str, Any]:
    if name not in known:
        from difflib import get_close_matches

        guess = "".join(f" Did you mean {close}?" for close in get_close_matches(name, known, 1))
        fail(f"There is no file or example called {name!r}.{guess} `truerisk examples` lists the examples.")
    return known[name]["request"]


def _follow(client: "Client", request: dict[str, Any]) -> "Run":
    from truerisk.cli.tables import progress_bar
    from truerisk.client import Problem

    key = uuid.uuid4().hex
    started = None
    try:
        started = client.submit(request, wait=1, idempotency_key=key)
        if started.is_finished:
            return client.wait(started)
        with progress_bar() as advance:
            return client.wait(started, on_progress=advance)
    except KeyboardInterrupt:
        # If the answer had not come yet, the key finds the run again.
        started = started or client.submit(request, idempotency_key=key)
        with suppress(Problem):
            client.cancel(started)
        fail(f"Run {started.id}: {client.get(started).status}.", _INTERRUPTED)


@contextmanager
def _connected(url: str | None, computes: bool = False) -> Iterator["Client"]:
    """A client, with each error that its use can bring turned into a message."""
    import httpx

    from truerisk.client import Client, Problem

    try:
        with ExitStack() as stack:
            if url:
                client = Client(url if "://" in url else f"http://{url}", retries=3)
            else:
                transport = stack.enter_context(_embedded(computes))
                client = Client("http://localhost", key="", transport=transport, retries=0)
            yield stack.enter_context(client)
    except Problem as problem:
        has_key = bool(os.environ.get("TRUERISK_API_KEY"))
        fail(f"{problem}\nPut your key in TRUERISK_API_KEY." if problem.status == 401 and not has_key else str(problem))
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        fail(f"The service at {url} cannot be reached: {error}")
    except BrokenPipeError:
        raise
    except OSError as error:
        fail(f"{error.filename or sys.argv[0]}: {error.strerror or error}")


@contextmanager
def _embedded(computes: bool) -> Iterator[Any]:
    from truerisk.workers import forkserver

    # It loads the statistics on another core while this process loads the service.
    forkserver.start(briefly=True)
    from truerisk.api.embedded import embedded

    # A command that only reads must not take jobs: it would drop them a moment later, and use up their attempts.
    settings = read_settings().model_copy(update={"drain_seconds": 0, "take_jobs": computes})
    with migrated(settings), embedded(settings) as transport:
        yield transport
