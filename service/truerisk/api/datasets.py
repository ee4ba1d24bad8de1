"""Uploaded data sets."""

import json
from contextlib import nullcontext
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel, Field
from pydantic_core import to_json
from starlette.datastructures import FormData, UploadFile

from truerisk.api import splicing
from truerisk.api.access import Authenticated
from truerisk.api.inputs import Paged, limited, media_type
from truerisk.api.problems import Problem, documented
from truerisk.core.errors import Refusal, pointer_to
from truerisk.datasets import TableSummary, UploadOptions
from truerisk.store import datasets
from truerisk.store.datasets import DatasetInUse, StoredDataset
from truerisk.workers import errands

_ROOM_FOR_FIELDS = 2**20
_SMALL_BYTES = 2**20
_CURL = "with curl, `-F file=@data.csv`"

router = APIRouter(prefix="/v1/datasets", tags=["Data sets"])

DatasetId = Annotated[str, Path(description="The data set's `id`.")]


class Dataset(TableSummary):
    """An uploaded file, as it was read."""

    id: str = Field(description="What to give as a sample's `dataset`.")
    name: str | None = Field(description="The file's name.")
    created_at: datetime = Field(description="When it was uploaded.")


class DatasetPage(BaseModel):
    """Data sets, newest first."""

    items: list[Dataset] = Field(description="This page's data sets.")
    next_cursor: str | None = Field(description="The `cursor` of the next page; null on the last.")


_FORM = {
    "type": "object",
    "required": ["file"],
    "additionalProperties": False,
    "properties": {"file": {"type": "string", "format": "binary", "description": "A CSV, TSV or xlsx file."}}
    # The empty default keeps the explorer from filling each field with the word "string".
    | {
        name: {"type": "string", "default": "", "description": field.description}
        for name, field in UploadOptions.model_fields.items()
    },
}


def _document(dataset: StoredDataset) -> str:
    identity = to_json({"id": dataset.id, "name": dataset.name, "created_at": dataset.created_at}).decode()
    return f"{identity[:-1]},{dataset.summary[1:]}"


def _no_such_dataset(dataset_id: str) -> Problem:
    return Problem(404, f"There is no data set {dataset_id[:100]!r} in this workspace.")


@router.post(
    "",
    status_code=201,
    response_model=Dataset,
    responses=documented(400, 413, 415),
    openapi_extra={"requestBody": {"required": True, "content": {"multipart/form-data": {"schema": _FORM}}}},
)
async def upload_dataset(request: Request, caller: Authenticated) -> Response:
    """Upload a file. Check the columns' types and missing counts in the answer before you use it."""
    limits = caller.node.settings
    if media_type(request) != "multipart/form-data":
        raise Problem(415, f"Send the file as the field `file` of a multipart/form-data body: {_CURL}.")
    too_large = f"The file is larger than {limits.max_upload_bytes:,} bytes (max_upload_bytes)."
    async with limited(request, limits.max_upload_bytes + _ROOM_FOR_FIELDS, too_large).form(max_fields=250) as form:
        files = form.getlist("file")
        if len(files) != 1 or not isinstance(files[0], UploadFile):
            raise Refusal("/file", f"the form needs one file in this field, with a file name: {_CURL}")
        if (files[0].size or 0) > limits.max_upload_bytes:
            raise Problem(413, too_large)
        options = _options(form)
        name = "".join(filter(str.isprintable, files[0].filename or ""))[:255] or None
        # Until its turn a large file stays on disk, so a class's uploads are never all in memory at once.
        async with caller.node.large_uploads if (files[0].size or 0) > _SMALL_BYTES else nullcontext():
            summary, packed = await caller.compute(errands.read_upload, await files[0].read(), options, limits)
            dataset = await caller.write(datasets.add, name, summary, packed)
    return splicing.answer(_document(dataset), 201, {"Location": f"/v1/datasets/{dataset.id}"})


def _options(form: FormData) -> UploadOptions:
    fields = {}
    for name in form.keys() - {"file"}:
        texts = [value for value in form.getlist(name) if isinstance(value, str)]
        if len(texts) < len(form.getlist(name)):
            raise Refusal(pointer_to(name), "only the field `file` takes a file")
        fields[name] = texts[0] if len(texts) == 1 else json.dumps(texts)
    return UploadOptions.from_form(fields)


@router.get("", response_model=DatasetPage)
async def list_datasets(caller: Authenticated, paging: Paged) -> Response:
    """The workspace's data sets, newest first."""
    found = await caller.read(datasets.page, paging.limit + 1, paging.cursor)
    return splicing.page([(dataset.id, _document(dataset)) for dataset in found], paging.limit)


@router.get("/{dataset_id}", response_model=Dataset, responses=documented(404))
async def get_dataset(caller: Authenticated, dataset_id: DatasetId) -> Response:
    """A data set's columns and first rows."""
    dataset = await caller.read(datasets.get, dataset_id)
    if dataset is None:
        raise _no_such_dataset(dataset_id)
    return splicing.answer(_document(dataset))


@router.delete("/{dataset_id}", status_code=204, responses=documented(404, 409))
async def delete_dataset(caller: Authenticated, dataset_id: DatasetId) -> None:
    """Delete a data set. Finished runs keep their results."""
    try:
        if not await caller.write(datasets.delete, dataset_id):
            raise _no_such_dataset(dataset_id)
    except DatasetInUse:
        raise Problem(409, "An unfinished run needs this data set. Wait for it to end, or cancel it.") from None
