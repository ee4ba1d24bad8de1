"""Uploads over HTTP, against `pandas.read_csv` and a write to SQLite: `python -m benchmarks.uploads`."""

import io
import sqlite3
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.server import Server, running

ROWS = (100_000, 1_000_000)
REPEATS = 3
# Each kind of file, with what `to_csv` and `read_csv` must be told. The service is told nothing.
KINDS = {"commas": {}, "semicolons, decimal commas": {"sep": ";", "decimal": ","}}


def survey(rows: int) -> pd.DataFrame:
    """About 100 bytes a row: nine measurements with gaps, a count and two categories."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame((1000 * random.normal(size=(rows, 9))).round(4)).add_prefix("x")
    frame = frame.mask(random.random(frame.shape) < 0.01)
    return frame.assign(
        age=random.integers(18, 90, rows),
        region=random.choice(["north", "south", "Zürich"], rows),
        owner=random.choice(["yes", "no"], rows),
    )


def fastest(job: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def pandas_seconds(content: bytes, options: dict[str, str], as_rows: bool) -> float:
    """Reading the file, then writing its rows with `to_sql`, or else its bytes as one value."""
    with tempfile.TemporaryDirectory() as folder, closing(sqlite3.connect(Path(folder, "db"))) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE files (content BLOB)")

        def job() -> None:
            frame = pd.read_csv(io.BytesIO(content), **options)
            with database:
                if as_rows:
                    frame.to_sql("rows", database, index=False, if_exists="append")
                else:
                    database.execute("INSERT INTO files VALUES (?)", [content])

        return fastest(job)


def peak_growth_mb(server: Server, job: Callable[[], object]) -> float:
    """How far the resident memory of all the server's processes rises during `job`."""
    readings = [sum(member.resident_mb for member in server.members())]
    thread = threading.Thread(target=job)
    thread.start()
    while thread.is_alive():
        readings.append(sum(member.resident_mb for member in server.members()))
        time.sleep(0.002)
    return max(readings) - readings[0]


def upload_cost(content: bytes, rows: int) -> tuple[float, float]:
    """Seconds and megabytes, on a new server."""
    with running(workers=1) as server, server.client() as client:

        def upload(content: bytes = content, rows: int = rows) -> None:
            answer = client.post("/v1/datasets", files={"file": ("survey.csv", content)}).raise_for_status().json()
            assert answer["rows"] == rows

        upload(b"x,g\n1.5,a\n2,a\n", 2)
        megabytes = peak_growth_mb(server, upload)
        return fastest(upload), megabytes


def main() -> None:
    print("| File | Rows | MB | Upload, s | ÷ `read_csv` + `to_sql` | ÷ `read_csv` + one blob | Peak memory, MB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    growth = []
    for kind, options in KINDS.items():
        costs = []
        for rows in ROWS:
            content = survey(rows).to_csv(index=False, **options).encode()
            seconds, megabytes = upload_cost(content, rows)
            ratios = [f"{seconds / pandas_seconds(content, options, as_rows):.2f}" for as_rows in (True, False)]
            cells = [kind, f"{rows:,}", f"{len(content) / 1e6:.0f}", f"{seconds:.2f}", *ratios, f"{megabytes:.0f}"]
            print(f"| {' | '.join(cells)} |", flush=True)
            costs.append((seconds, megabytes))
        times, memory = np.divide(costs[1], costs[0])
        growth.append(f"{times:.1f}× the time and {memory:.1f}× the memory with {kind}")
    print(f"\n{ROWS[1] // ROWS[0]}× the rows take {'; '.join(growth)}. Each time is the best of {REPEATS}.")


if __name__ == "__main__":
    main()
