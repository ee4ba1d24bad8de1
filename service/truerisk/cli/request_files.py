"""A request in a file, and the data files that it names."""

import hashlib
import json
import os
import sys
from itertools import islice
from pathlib import Path
from typing import Any

from truerisk.cli.terminal import fail, say
from truerisk.client import Client, Problem

DATA_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx")

# How many of the newest data sets are searched for an earlier upload of a file.
_SEARCHED = 200


def read(source: str) -> dict[str, Any] | None:
    """The request in a file or on standard input, or None if `source` is neither."""
    if source == "-" and sys.stdin.isatty():
        fail("Give a request file or an example's name, or pipe a request in. `truerisk examples` lists the examples.")
    # Unlike Path's, these checks take any text, such as a name that is too long for a file.
    if source != "-" and (not os.path.exists(source) or os.path.isdir(source)):  # noqa: PTH110, PTH112
        return None
    name = "Standard input" if source == "-" else source
    try:
        request = json.loads(sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes())
    except OSError as error:
        fail(f"{name} cannot be read: {error.strerror}")
    except UnicodeDecodeError as error:
        fail(f"{name} is not UTF-8 or UTF-16 text (see byte {error.start:,}); save it as UTF-8.")
    except (ValueError, RecursionError) as error:
        fail(f"{name} is not valid JSON: {error}")
    if not isinstance(request, dict):
        fail(f'{name} must hold one JSON object, such as {{"analysis": "risk", ...}}.')
    # What `truerisk run --json` printed can be run again.
    is_run = "status" in request and isinstance(request.get("request"), dict)
    return request["request"] if is_run else request


def upload_data(request: dict[str, Any], client: Client, folder: Path) -> None:
    """Replace each `dataset` that names a data file, relative to `folder`, by the id of its upload."""
    for sample in (request.get("sample"), request.get("test")):
        given = sample.get("dataset") if isinstance(sample, dict) else None
        options = dict(given) if isinstance(given, dict) else {"file": given}
        file = options.pop("file", None)
        if isinstance(sample, dict) and isinstance(file, str) and file.lower().endswith(DATA_SUFFIXES):
            sample["dataset"] = _uploaded(folder / Path(file).expanduser(), options, client)


def _uploaded(path: Path, options: dict[str, Any], client: Client) -> str:
    """The same bytes and options are uploaded once, so that runs on them share a data set and can be compared."""
    content = path.read_bytes()
    digest = hashlib.sha256(json.dumps(options, sort_keys=True).encode() + content).hexdigest()[:16]
    dataset = next((d for d in islice(client.datasets(), _SEARCHED) if digest in (d.document["name"] or "")), None)
    try:
        dataset = dataset or client.upload(content, **{**options, "name": f"{path.name[-100:]} ({digest})"})
    except Problem as problem:
        fail(f'{path}: {problem}\nOptions go beside the file\'s name: "dataset": {{"file": ..., "types": ...}}.')
    for note in dataset.document["notes"]:
        say(f"{path.name}: {note}")
    return dataset.id
