"""Settings and limits. Each is read from the variable `TRUERISK_` + its name in capitals."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from truerisk.core.limits import WorkLimits
from truerisk.datasets import UploadLimits


class Limits(UploadLimits, WorkLimits):
    """What the service accepts. Input past a limit is refused, and told the limit."""

    max_body_bytes: int = Field(16 * 2**20, gt=0, description="Bytes in a JSON body.")
    max_nesting: int = Field(32, gt=0, le=200, description="Levels of arrays and objects in a JSON body.")
    max_run_seconds: float = Field(7_200, gt=0, description="Seconds of computing for one run, over all processes.")
    max_memory_mb: int = Field(4_096, gt=0, description="Megabytes of memory for one compute process.")
    max_unfinished_runs: int = Field(10_000, gt=0, description="Queued and running runs in one workspace.")
    max_compared_runs: int = Field(50, gt=1, description="Runs in one comparison.")


def _embedded_database() -> str:
    folder = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    return f"sqlite:///{folder / 'truerisk' / 'truerisk.db'}"


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Settings(BaseSettings, Limits):
    """How one process runs, and its limits."""

    model_config = SettingsConfigDict(env_prefix="TRUERISK_", env_ignore_empty=True, frozen=True)

    database_url: str = Field(default_factory=_embedded_database, repr=False)
    workers: int = Field(default_factory=_usable_cores, gt=0)
    take_jobs: bool = True
    direct_seconds: float = Field(5, ge=0)
    lease_seconds: float = Field(10, ge=0.5)
    drain_seconds: float = Field(20, ge=0)
    log_level: Literal["DEBUG", "INFO", "WARNING", "ERROR"] = "INFO"

    @field_validator("database_url")
    @classmethod
    def _supported(cls, url: str) -> str:
        with suppress(ArgumentError, ValueError):
            address = make_url(url)
            is_file = address.drivername == "sqlite" and address.database not in (None, "", ":memory:")
            if is_file or address.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
                return url
        raise ValueError("must be postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE")

    @field_validator("log_level", mode="before")
    @classmethod
    def _any_case(cls, level: str) -> str:
        return level.upper()

    @property
    def limits(self) -> Limits:
        return Limits(**{name: getattr(self, name) for name in Limits.model_fields})
