"""What compute processes run. Both ways to a result, direct and queued, use these same functions."""

import json
import pickle
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_json

from truerisk.core.analyses import parse_request
from truerisk.core.errors import Failure, Refusal
from truerisk.core.study import Study
from truerisk.core.table import Table
from truerisk.datasets import unpack
from truerisk.reports.figures import figure_names
from truerisk.settings import Settings
from truerisk.store import datasets
from truerisk.store.database import Database
from truerisk.store.lifecycle import Ending, Plan

_KEPT_CELLS = 2_000_000

_settings: Settings
_database: Database
# The data sets that this process used last, by workspace and id, the latest last.
_tables: dict[tuple[str, str], Table] = {}
# Parts of one run tend to follow each other on a process, so the last study is kept, under its run's id.
_last_study: dict[str, Study] = {}
_first_part: dict[str, list[Any]] = {}


@dataclass(frozen=True)
class Work:
    """A run to compute. `request` is the resolved one, as JSON text."""

    run_id: str
    workspace: str
    request: str


def configure(settings: Settings) -> None:
    global _settings, _database
    _settings, _database = settings, Database(settings.database_url)


def blocks_of(part: int, parts: int, blocks: int) -> range:
    """The blocks in one of so many parts of a run. They are dealt out in turn, as a sweep's later ones cost more."""
    return range(part, blocks, parts)


def plan(
    run_id: str, workspace: str, body: object, compute_below: float, part: int = 0, parts: int = 1
) -> tuple[Plan, Ending | bytes | None]:
    """Check a request, raising `Refusal`. If its estimate is under `compute_below` seconds, compute it or a part.

    The first part stays in this process, which is to combine them all.
    """
    request = parse_request(body, _settings)
    study = _prepare(run_id, workspace, request)
    planned = Plan(
        analysis=request.analysis,
        estimator=request.fitted.kind if request.fitted else None,
        name=request.name,
        tags=dict(request.tags),
        expires_in=request.expires_in,
        dataset_ids=frozenset(request.dataset_ids()),
        blocks=int(study.blocks),
        seconds=float(study.seconds),
        request=_text(study.request.as_json()),
    )
    if study.seconds >= compute_below:
        return planned, None
    try:
        work = Work(run_id, workspace, planned.request)
        if parts == 1:
            return planned, compute_whole(work)
        if part:
            return planned, compute_part(work, part, parts)[0]
        with _explained():
            _first_part[run_id] = _compute(work, 0, parts)
        return planned, b""
    except Failure as failure:
        return planned, Ending("failed", str(failure))


def compute_part(work: Work, part: int, parts: int) -> tuple[bytes, float]:
    """The part's partial results, packed, and the processor seconds that they took."""
    start = time.process_time()
    with _explained():
        return pickle.dumps(_compute(work, part, parts), protocol=5), time.process_time() - start


def combine(work: Work, parts: Sequence[bytes]) -> Ending:
    """If the first part is empty, this process holds it, or has replaced the one that did."""
    with _explained():
        study = _study(work)
        partials: dict[int, Any] = {}
        for number, part in enumerate(parts):
            own = pickle.loads(part) if part else _first_part.pop(work.run_id, None) or _compute(work, 0, len(parts))
            partials.update(zip(blocks_of(number, len(parts), study.blocks), own, strict=True))
        return _conclude(study, [partials[block] for block in range(study.blocks)])


def compute_whole(work: Work) -> Ending:
    with _explained():
        return _conclude(_study(work), _compute(work, 0, 1))


def _compute(work: Work, part: int, parts: int) -> list[Any]:
    study = _study(work)
    return [study.compute(block) for block in blocks_of(part, parts, study.blocks)]


def _conclude(study: Study, partials: list[Any]) -> Ending:
    outcome = study.combine(partials)
    _last_study.clear()
    return Ending(
        "succeeded",
        result=_text(outcome.result),
        evidence=_text(outcome.evidence),
        metrics=_text(outcome.result["metrics"]),
        figures=_text(figure_names(outcome)),
    )


def _study(work: Work) -> Study:
    if work.run_id in _last_study:
        return _last_study[work.run_id]
    return _prepare(work.run_id, work.workspace, parse_request(json.loads(work.request), _settings))


def _prepare(run_id: str, workspace: str, request: Any) -> Study:
    _last_study.clear()
    _first_part.clear()
    tables = {dataset_id: _table(workspace, dataset_id) for dataset_id in sorted(request.dataset_ids())}
    study = _last_study[run_id] = request.prepare(tables, _settings)
    return study


def _table(workspace: str, dataset_id: str) -> Table:
    key = workspace, dataset_id
    if key in _tables:
        _tables[key] = _tables.pop(key)
        return _tables[key]
    _tables[key] = _load(*key)
    cells = sum(map(_cells, _tables.values()))
    # The two latest stay whatever their size, since a run may use both.
    while len(_tables) > 2 and cells > _KEPT_CELLS:
        cells -= _cells(_tables.pop(next(iter(_tables))))
    return _tables[key]


def _cells(table: Table) -> int:
    """About how many floats' room it takes."""
    return sum(500 + table.rows + 20 * len(column.levels or ()) for column in table.columns)


def _load(workspace: str, dataset_id: str) -> Table:
    try:
        with _database.reading() as connection:
            return unpack(datasets.content(connection, workspace, dataset_id))
    finally:
        # The connection is not kept: every compute process holding one would soon use up Postgres's.
        _database.engine.dispose()


def _text(value: object) -> str:
    return to_json(value, inf_nan_mode="null").decode()


def out_of_memory(limit_mb: int) -> str:
    return (
        f"This needs more than the {limit_mb:,} MB of memory that one process may use (max_memory_mb). "
        "Use fewer rows or features, or a shorter sweep."
    )


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except MemoryError:
        raise Failure(out_of_memory(_settings.max_memory_mb)) from None
    except Refusal as refusal:
        raise Failure(f"The request was accepted, but cannot be computed: {refusal}") from None
