"""The two ways in which a request goes wrong: before computing, and while computing."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    """What is wrong with one field. `pointer` is a JSON pointer into the request."""

    pointer: str
    detail: str


class Refusal(ValueError):
    """The input cannot be used. Raised in a validator, its pointers are relative to the validated field."""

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


def listing(names: Iterable[str], most: int = 12) -> str:
    """Names for a message: quoted, shortened, and no more than `most` of them."""
    quoted = [repr(name if len(name) <= 40 else name[:39] + "…") for name in names]
    return ", ".join(quoted[:most]) + (f" and {len(quoted) - most} more" if len(quoted) > most else "")
