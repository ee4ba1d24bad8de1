"""The schema.

JSON is kept as text: it is served byte for byte, and JSONB would reorder its keys. Large columns come last,
so that SQLite reaches the others without reading them.
"""

import hashlib
import secrets
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

ID_PATTERN = "^[0-9a-f]{32}$"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def now() -> datetime:
    return datetime.now(UTC)


def id_prefix(moment: datetime) -> str:
    """How the ids made at a moment begin. Ids sort by time, so one index serves order, cursor and time filters."""
    return f"{min(max((moment - _EPOCH) // timedelta(microseconds=1), 0), 16**14 - 1):014x}"


def new_id(moment: datetime) -> str:
    return id_prefix(moment) + secrets.token_hex(9)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no zone, and Postgres answers in the session's."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def _run_reference() -> sa.ForeignKey:
    return sa.ForeignKey("runs.id", ondelete="CASCADE")


runs = sa.Table(
    "runs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("workspace", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("analysis", sa.Text, nullable=False),
    sa.Column("estimator", sa.Text),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("finished_at", Moment),
    sa.Column("expires_at", Moment),
    sa.Column("completed", sa.Integer, nullable=False),
    sa.Column("blocks", sa.Integer, nullable=False),
    sa.Column("estimated_seconds", sa.Double, nullable=False),
    sa.Column("spent_seconds", sa.Double, nullable=False),
    # The process computing the run directly; null while it is in the queue's hands.
    sa.Column("owner", sa.Text),
    # Counts the times that the run was put in the queue. Work from an earlier time is ignored.
    sa.Column("generation", sa.Integer, nullable=False),
    sa.Column("format_version", sa.Integer, nullable=False),
    sa.Column("versions", sa.Text, nullable=False),
    sa.Column("idempotency_key", sa.Text),
    sa.Column("fingerprint", sa.Text),
    sa.Column("name", sa.Text),
    sa.Column("tags", sa.Text, nullable=False),
    sa.Column("error", sa.Text),
    sa.Column("figures", sa.Text),
    sa.Column("metrics", sa.Text),
    sa.Column("request", sa.Text, nullable=False),
    sa.Column("result", sa.Text),
    sa.Column("evidence", sa.Text),
    sa.UniqueConstraint("workspace", "idempotency_key"),
    sa.Index(None, "workspace", "id"),
    sa.Index(None, "workspace", "status", "id"),
    sa.Index(None, "workspace", "analysis", "id"),
    sa.Index(None, "workspace", "estimator", "id"),
    sa.Index(
        "ix_runs_unfinished",
        "status",
        sqlite_where=sa.text("finished_at IS NULL"),
        postgresql_where=sa.text("finished_at IS NULL"),
    ),
    sa.Index(
        "ix_runs_expiring",
        "expires_at",
        sqlite_where=sa.text("expires_at IS NOT NULL"),
        postgresql_where=sa.text("expires_at IS NOT NULL"),
    ),
)

run_tags = sa.Table(
    "run_tags",
    metadata,
    sa.Column("workspace", sa.Text, primary_key=True),
    # The digest of "key:value", which fits an index whatever the tag's length.
    sa.Column("tag", sa.Text, primary_key=True),
    sa.Column("run_id", sa.Text, _run_reference(), primary_key=True, index=True),
)

# What each finished job of an unfinished run computed.
run_parts = sa.Table(
    "run_parts",
    metadata,
    sa.Column("run_id", sa.Text, _run_reference(), primary_key=True),
    sa.Column("job", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("workspace", sa.Text, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("workspace", sa.Text, nullable=False),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("name", sa.Text),
    sa.Column("summary", sa.Text, nullable=False),
    sa.Column("content", sa.LargeBinary, nullable=False),
    sa.Index(None, "workspace", "id"),
)

# The data sets that unfinished runs need. The foreign key is what keeps those from being deleted.
run_datasets = sa.Table(
    "run_datasets",
    metadata,
    sa.Column("run_id", sa.Text, _run_reference(), primary_key=True),
    sa.Column("dataset_id", sa.Text, sa.ForeignKey("datasets.id"), primary_key=True, index=True),
    sa.Column("workspace", sa.Text, nullable=False),
)

definitions = sa.Table(
    "definitions",
    metadata,
    sa.Column("workspace", sa.Text, primary_key=True),
    sa.Column("role", sa.Text, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("definition", sa.Text, nullable=False),
)

shares = sa.Table(
    "shares",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("workspace", sa.Text, nullable=False),
    sa.Column("run_id", sa.Text, _run_reference(), nullable=False, index=True),
    sa.Column("digest", sa.Text, nullable=False, unique=True),
    sa.Column("figures", sa.JSON, nullable=False),
    sa.Column("expires_at", Moment, index=True),
)

# A revoked key's row stays, so that revoking the last key does not open the service again.
api_keys = sa.Table(
    "api_keys",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("workspace", sa.Text, nullable=False),
    sa.Column("digest", sa.Text, nullable=False, unique=True),
    sa.Column("created_at", Moment, nullable=False),
    sa.Column("revoked_at", Moment),
)

# One row for each `serve` or `worker` process. `alive_until` is in seconds since 1970, on the database's clock.
nodes = sa.Table(
    "nodes",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("host", sa.Text, nullable=False),
    sa.Column("versions", sa.Text, nullable=False),
    sa.Column("job_slots", sa.Integer, nullable=False),
    sa.Column("alive_until", sa.Double, nullable=False),
)
