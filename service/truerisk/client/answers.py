"""What the service answers, as the client hands it on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

Json = dict[str, Any]


class Problem(Exception):
    """The service refused a request. `errors` maps a JSON pointer into the request to what is wrong there."""

    def __init__(self, document: Json) -> None:
        super().__init__(document)
        self.document = document
        self.status: int | None = document.get("status")
        self.detail: str = document.get("detail") or document.get("title") or ""
        self.errors: dict[str, str] = {}
        for error in document.get("errors") or ():
            pointer = error["pointer"]
            self.errors[pointer] = "\n".join(filter(None, [self.errors.get(pointer), error["detail"]]))

    def __str__(self) -> str:
        lines = [f"{pointer}: {detail}".removeprefix(": ") for pointer, detail in self.errors.items()]
        return "\n".join(lines) or self.detail


class RunFailed(Problem):
    """A run failed or was cancelled."""

    def __init__(self, document: Json) -> None:
        super().__init__(document.get("error") or {"detail": f"run {document['id']} was {document['status']}"})
        self.args = (document,)
        self.run = Run(document)


@dataclass(frozen=True)
class Estimate:
    """A number with its error. `std_error` is None where no honest one exists, and `note` then says why."""

    value: float | None
    std_error: float | None
    method: str
    note: str | None = None

    @classmethod
    def each(cls, metrics: Mapping[str, Json]) -> dict[str, Self]:
        return {name: cls(m["value"], m["std_error"], m["method"], m.get("note")) for name, m in metrics.items()}

    def agrees_with(self, answer: float, tolerance: float = 0.0, std_errors: float = 4.0) -> bool:
        """Whether `answer` is within `tolerance` of the value, give or take its own error."""
        if self.value is None or self.std_error is None:
            raise ValueError(f"this estimate cannot judge an answer: {self.note}")
        return abs(answer - self.value) <= tolerance + std_errors * self.std_error + 1e-12 * abs(self.value)


@dataclass(frozen=True)
class Run:
    """A run as the service last showed it. `document` has every field; from a list, it has no request or arrays."""

    document: Json

    @property
    def id(self) -> str:
        return self.document["id"]

    @property
    def status(self) -> str:
        return self.document["status"]

    @property
    def is_finished(self) -> bool:
        return self.status not in ("queued", "running")

    @property
    def result(self) -> Json:
        return self.document.get("result") or {}

    @property
    def metrics(self) -> dict[str, Estimate]:
        return Estimate.each(self.result.get("metrics", {}))

    @property
    def links(self) -> Json:
        return self.document["links"]

    def __repr__(self) -> str:
        return f"Run(id={self.id!r}, status={self.status!r})"


@dataclass(frozen=True)
class Comparison:
    """`differences` has each later run's metrics less the first's, by run id."""

    comparable: bool
    paired: bool
    ranking: list[str]
    differences: dict[str, dict[str, Estimate]]
    document: Json = field(repr=False)


@dataclass(frozen=True)
class Dataset:
    """An uploaded file. `document` has its columns, a preview and notes."""

    id: str
    rows: int
    document: Json = field(repr=False)
