"""Uploaded data sets. They never change, so any process may cache one."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

import sqlalchemy as sa

from truerisk.store.database import carried
from truerisk.store.tables import datasets, new_id, now


class NoSuchDataset(Exception):
    """The workspace has no data set with the id given as the argument."""


class DatasetInUse(Exception):
    """An unfinished run needs the data set."""


@dataclass(frozen=True)
class StoredDataset:
    """A data set without its cells. `summary` is JSON text."""

    id: str
    name: str | None
    created_at: datetime
    summary: str


_SELECT = sa.select(datasets.c.id, datasets.c.name, datasets.c.created_at, datasets.c.summary)


def _one(workspace: str, dataset_id: str) -> sa.ColumnElement[bool]:
    return sa.and_(datasets.c.workspace == workspace, datasets.c.id == dataset_id)


def add(connection: sa.Connection, workspace: str, name: str | None, summary: str, content: bytes) -> StoredDataset:
    created_at = now()
    dataset = StoredDataset(new_id(created_at), name, created_at, summary)
    connection.execute(datasets.insert(), vars(dataset) | {"workspace": workspace, "content": content})
    carried(connection, len(content))
    return dataset


def get(connection: sa.Connection, workspace: str, dataset_id: str) -> StoredDataset | None:
    row = connection.execute(_SELECT.where(_one(workspace, dataset_id))).first()
    return None if row is None else StoredDataset(*row)


def content(connection: sa.Connection, workspace: str, dataset_id: str) -> bytes:
    packed = connection.scalar(sa.select(datasets.c.content).where(_one(workspace, dataset_id)))
    if packed is None:
        raise NoSuchDataset(dataset_id)
    return packed


def page(connection: sa.Connection, workspace: str, limit: int, before: str | None) -> list[StoredDataset]:
    query = _SELECT.where(datasets.c.workspace == workspace).order_by(datasets.c.id.desc()).limit(limit)
    if before is not None:
        query = query.where(datasets.c.id < before)
    return [StoredDataset(*row) for row in connection.execute(query)]


def hold(connection: sa.Connection, workspace: str, dataset_ids: Collection[str]) -> None:
    """Check that data sets exist, and keep them from being deleted until the transaction ends."""
    for dataset_id in dataset_ids:
        query = sa.select(datasets.c.id).where(_one(workspace, dataset_id)).with_for_update(read=True, key_share=True)
        if not connection.execute(query).first():
            raise NoSuchDataset(dataset_id)


def delete(connection: sa.Connection, workspace: str, dataset_id: str) -> bool:
    try:
        return connection.execute(datasets.delete().where(_one(workspace, dataset_id))).rowcount > 0
    except sa.exc.IntegrityError:
        raise DatasetInUse from None
