"""The two ways in which a request goes wrong: before computing, and while computing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    """What is wrong with one field. `pointer` is a JSON pointer into the request."""

    pointer: str
    detail: str


class Refusal(Exception):
    """The input cannot be used, and that is known before computing."""

    def __init__(self, pointer: str, detail: str, *more: Fault) -> None:
        super().__init__(pointer, detail, *more)
        self.faults = (Fault(pointer, detail), *more)

    def __str__(self) -> str:
        return "; ".join(f"{fault.pointer}: {fault.detail}" if fault.pointer else fault.detail for fault in self.faults)


class Failure(Exception):
    """A run cannot be finished. The message says why, in words that a student can act on."""


@contextmanager
def under(prefix: str) -> Iterator[None]:
    """Make the pointers of a refusal raised inside relative to `prefix`."""
    try:
        yield
    except Refusal as refusal:
        first, *more = (Fault(prefix + fault.pointer, fault.detail) for fault in refusal.faults)
        raise Refusal(first.pointer, first.detail, *more) from None


def pointer_to(*path: str | int) -> str:
    """The JSON pointer (RFC 6901) of a path of keys and indices."""
    return "".join("/" + str(step).replace("~", "~0").replace("/", "~1") for step in path)
