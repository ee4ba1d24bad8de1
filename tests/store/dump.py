"""A small database in today's format, as rows that load into either kind of database.

`make dump` writes it anew. Once a release is out, keep its dump beside the new one instead:
the test reads every file in `dumps/`.
"""

import json
from base64 import b64decode, b64encode
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import sqlalchemy as sa
from alembic import command

from benchmarks.server import SINE, running
from tests.workloads import AT_ONCE, ENDLESS, FAILING, TINY, post, upload
from truerisk import __version__
from truerisk.store import tables
from truerisk.store.database import Database
from truerisk.store.schema import alembic_config

FOLDER = Path(__file__).with_name("dumps")

COINS = {
    "kind": "classification",
    "features": [{"name": "x", "distribution": "uniform"}],
    "probabilities": {"heads": "x", "tails": "1 - x"},
}
LINE = TINY | {"estimator": {"kind": "linear"}}
REQUESTS = [
    TINY | {"name": "a cubic", "tags": {"course": "stat-101"}},
    TINY | {"population": "sine", "estimator": "neighbours"},
    LINE | {"analysis": "bias_variance", "replicates": 4},
    {"analysis": "bayes_error", "population": COINS},
    {"analysis": "interpolation", "population": SINE, "sample": {"n": 3}},
    TINY | {"analysis": "cross_validation", "folds": 2, "sweep": {"parameter": "degree", "values": [1, 3]}},
    LINE | {"analysis": "inference"},
    TINY | {"analysis": "unsupervised", "estimator": {"kind": "kmeans", "k": 2}},
    FAILING,
]


def load(dump, database_url):
    """Fill an empty database, at the revision that the dump was made at."""
    config = alembic_config()
    with closing(Database(database_url)) as database, database.writing() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, dump["revision"])
        for name, rows in dump["tables"].items():
            table = sa.Table(name, sa.MetaData(), autoload_with=connection)
            for row in rows:
                connection.execute(table.insert(), {c: _decoded(table.c[c].type, value) for c, value in row.items()})


def _decoded(kind, value):
    if value is not None and isinstance(kind, sa.DateTime):
        return datetime.fromisoformat(value).astimezone(UTC)
    return b64decode(value) if value is not None and kind.python_type is bytes else value


def _encoded(value):
    return b64encode(value).decode() if isinstance(value, bytes) else value.isoformat()


def write():
    with running(workers=1) as server, server.client("course") as client:
        client.put("/v1/populations/sine", json=SINE).raise_for_status()
        client.put("/v1/estimators/neighbours", json={"kind": "knn", "k": 3}).raise_for_status()
        on_dataset = LINE | {"population": None, "sample": {"dataset": upload(client)["id"], "target": "y"}}
        first, *_ = (post(client, request) for request in [*REQUESTS, on_dataset])
        client.post(post(client, ENDLESS, AT_ONCE)["links"]["cancel"]).raise_for_status()
        share = client.post(f"{first['links']['self']}/shares", json={"figures": ["fit"]}).json()
        with closing(Database(server.database_url)) as database, database.reading() as connection:
            dump = {
                "revision": connection.scalar(sa.text("SELECT version_num FROM alembic_version")),
                "key": client.headers["Authorization"].split()[1],
                "shared_path": share["urls"]["fit"].removeprefix(server.url),
                "tables": {
                    table.name: [row._asdict() for row in connection.execute(table.select())]
                    for table in tables.metadata.sorted_tables
                    if table is not tables.nodes
                },
            }
    FOLDER.mkdir(exist_ok=True)
    (FOLDER / f"{__version__}.json").write_text(json.dumps(dump, indent=1, default=_encoded) + "\n")


if __name__ == "__main__":
    write()
