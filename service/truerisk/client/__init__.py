"""A Python client for the service. It needs httpx and nothing else of this package."""

import json
import os
import random
import ssl
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx

from truerisk.client.answers import Comparison, Dataset, Estimate, Json, Problem, Run, RunFailed

__all__ = ["Client", "Comparison", "Dataset", "Estimate", "Problem", "Run", "RunFailed"]

# How long one request asks the service to wait, with and without a progress callback.
_WAIT_SECONDS, _PROGRESS_SECONDS = 30, 1
_NOT_ACCEPTED = (429, 503)
_OUTCOME_UNKNOWN = (502, 504)
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout)
_INTERRUPTED = (httpx.NetworkError, httpx.TimeoutException, httpx.RemoteProtocolError)


class Client:
    """One workspace of one service; safe to share between threads.

    `url` and `key` default to `TRUERISK_URL` and `TRUERISK_API_KEY`. A request that fails on its way is sent up to
    `retries` more times, where that cannot do its work twice; after that, httpx's error is raised.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        retries: int = 5,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        self.url = (url or os.environ.get("TRUERISK_URL") or "http://127.0.0.1:8000").rstrip("/")
        key = (os.environ.get("TRUERISK_API_KEY", "") if key is None else key).strip()
        self._retries = retries
        self._http = httpx.Client(
            base_url=self.url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(120, connect=10),
            transport=transport,
            # Loading certificates takes longer than a small run, so plain HTTP gets a context that trusts none.
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if self.url.startswith("http://") else True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def run(self, request: Json, *, timeout: float | None = None, idempotency_key: str | None = None) -> Run:
        """Post a request and wait for its result. Raises `RunFailed`, or `TimeoutError` and leaves the run going."""
        start = time.monotonic()
        run = self.submit(request, wait=_waiting(timeout, _WAIT_SECONDS), idempotency_key=idempotency_key)
        return self.wait(run, timeout=None if timeout is None else timeout - (time.monotonic() - start))

    def submit(self, request: Json, *, wait: int = 0, idempotency_key: str | None = None) -> Run:
        """Post a request, and give its run after at most `wait` seconds, finished or not."""
        headers = {"Prefer": f"wait={wait}", "Idempotency-Key": idempotency_key or uuid.uuid4().hex}
        return Run(self.call("POST", "/v1/runs", request, headers=headers))

    def wait(
        self, run: Run | str, *, timeout: float | None = None, on_progress: Callable[[int, int], None] | None = None
    ) -> Run:
        """The run once it has succeeded. `on_progress` gets its completed and total blocks about once a second."""
        deadline = None if timeout is None else time.monotonic() + timeout
        run = run if isinstance(run, Run) and "request" in run.document else self.get(run)
        while not run.is_finished:
            if on_progress:
                on_progress(run.document["progress"]["completed"], run.document["progress"]["total"])
            left = None if deadline is None else deadline - time.monotonic()
            if left is not None and left <= 0:
                raise TimeoutError(f"run {run.id} is still {run.status}")
            run = self.get(run, wait=_waiting(left, _PROGRESS_SECONDS if on_progress else _WAIT_SECONDS))
        if run.status != "succeeded":
            raise RunFailed(run.document)
        return run

    def get(self, run: Run | str, *, wait: int = 0) -> Run:
        return Run(self.call("GET", _path(run), headers={"Prefer": f"wait={wait}"}))

    def cancel(self, run: Run | str) -> Run:
        return Run(self.call("POST", f"{_path(run)}/cancel"))

    def delete(self, target: Run | Dataset | str) -> None:
        """Delete a data set, or a run given as such or by its id."""
        self.call("DELETE", f"/v1/datasets/{target.id}" if isinstance(target, Dataset) else _path(target))

    def runs(self, *, tags: Mapping[str, str] | None = None, **filters: Any) -> Iterator[Run]:
        """Every matching run, newest first. `filters` are the list's parameters, such as `status`."""
        return map(Run, self.pages("/v1/runs", tag=[f"{key}:{tag}" for key, tag in (tags or {}).items()], **filters))

    def compare(self, *runs: Run | str) -> Comparison:
        document = self.call("GET", "/v1/comparison", params={"run": [_id(run) for run in runs]})
        differences = {entry["run"]: Estimate.each(entry["metrics"]) for entry in document.get("differences") or ()}
        ranking = document.get("ranking") or []
        return Comparison(document["comparable"], document["paired"], ranking, differences, document)

    def sample(self, population: Json | str, n: int, seed: int = 0) -> list[Json]:
        """The rows that a `risk` run with this seed trains on."""
        return self.call("POST", "/v1/samples", {"population": population, "n": n, "seed": seed})["rows"]

    def examples(self) -> dict[str, Json]:
        """Each example's `description` and `request`, by name."""
        return {example["name"]: example for example in self.pages("/v1/examples")}

    def upload(self, file: str | os.PathLike[str] | bytes, *, name: str | None = None, **options: Any) -> Dataset:
        """Upload a path or a file's content. `options` are the form's fields, such as `types`."""
        content = file if isinstance(file, bytes) else Path(file).read_bytes()
        name = name or ("data" if isinstance(file, bytes) else Path(file).name)
        form = {key: v if isinstance(v, str) else json.dumps(v) for key, v in options.items() if v is not None}
        document = self._send("POST", "/v1/datasets", repeatable=False, files={"file": (name, content)}, data=form)
        return _dataset(document.json())

    def datasets(self) -> Iterator[Dataset]:
        return map(_dataset, self.pages("/v1/datasets"))

    def download(self, link: str) -> bytes:
        """What one of a run's `links` leads to: a figure, its CSV or its report."""
        return self._send("GET", httpx.URL(link).raw_path.decode()).content

    def pages(self, path: str, **filters: Any) -> Iterator[Json]:
        """The items of any list, fetched a page at a time."""
        params = {name: value for name, value in filters.items() if value is not None}
        while True:
            page = self.call("GET", path, params=params)
            yield from page["items"]
            if not page.get("next_cursor"):
                return
            params["cursor"] = page["next_cursor"]

    def call(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        """The JSON answer of any route. `options` are httpx's `params` and `headers`."""
        if body is not None:
            options["content"] = json.dumps(body, default=_plain)
            options["headers"] = {"Content-Type": "application/json", **options.get("headers", {})}
        response = self._send(method, path, repeatable=not (method == "POST" and path.endswith("/shares")), **options)
        try:
            return response.json() if response.content else None
        except ValueError:
            raise Problem({"detail": f"{self.url} did not answer with JSON; is it a truerisk service?"}) from None

    def _send(self, method: str, path: str, repeatable: bool = True, **options: Any) -> httpx.Response:
        statuses = _NOT_ACCEPTED + _OUTCOME_UNKNOWN if repeatable else _NOT_ACCEPTED
        errors = _INTERRUPTED if repeatable else _NOT_SENT
        for attempt in range(self._retries + 1):
            is_last = attempt == self._retries
            pause = 0.25 * 2**attempt
            try:
                response = self._http.request(method, path, **options)
            except errors:
                if is_last:
                    raise
            else:
                if is_last or response.status_code not in statuses:
                    break
                asked = response.headers.get("Retry-After", "")
                pause = int(asked) if asked.isdecimal() else pause
            # The jitter keeps a whole class from coming back at the same moment.
            time.sleep(min(pause, 60) * random.uniform(1, 1.5))
        if response.is_success:
            return response
        if response.headers.get("Content-Type", "").startswith("application/problem+json"):
            raise Problem(response.json())
        raise Problem({"status": response.status_code, "detail": f"{response.url} answered {response.status_code}"})


def _id(run: Run | str) -> str:
    return run.id if isinstance(run, Run) else run


def _path(run: Run | str) -> str:
    if not _id(run).strip("."):
        raise ValueError(f"{run!r} is not the id of a run")
    return f"/v1/runs/{quote(_id(run), safe='')}"


def _dataset(document: Json) -> Dataset:
    return Dataset(document["id"], document["rows"], document)


def _waiting(left: float | None, most: int) -> int:
    return most if left is None else max(1, min(most, int(left)))


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays, and ranges, as JSON."""
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a request cannot hold a {type(value).__name__}")
