"""The base of everything a client defines in JSON, its strict field types, and parsing with pointers."""

import re
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    GetJsonSchemaHandler,
    TypeAdapter,
    ValidationError,
)
from pydantic_core import CoreSchema, ErrorDetails

from truerisk.core.errors import Fault, Refusal, listing, pointer_to
from truerisk.core.limits import WorkLimits

T = TypeVar("T")

MOST_FAULTS = 20
# Squares of products of such numbers stay inside floating-point range.
LARGEST_NUMBER = 1e100
_TAG_KEYS = ("analysis", "kind", "distribution")
# For fields that are often given under scikit-learn's name, or in the wrong place.
_HINTS = {
    "n": 'it goes in the sample, as in "sample": {"n": 100}',
    "at": "it goes with the analyses risk, bias_variance, cross_validation and bayes_error",
    "C": "the SVMs have it, and logistic takes alpha = 1/C",
    "n_neighbors": "it is called k",
    "n_clusters": "it is called k",
    "fit_intercept": "it is called intercept",
    "random_state": "all randomness comes from the request's seed",
}
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


def storable(text: str) -> str:
    if _UNSTORABLE.search(text):
        raise ValueError("the text holds a NUL or half of a surrogate pair; remove it")
    return text


def in_range(number: float) -> float:
    if not abs(number) <= LARGEST_NUMBER:
        raise ValueError(f"numbers must lie between -{LARGEST_NUMBER:g} and {LARGEST_NUMBER:g}")
    return number


def whole(number: Any) -> Any:
    """3.0 as 3, since JSON does not tell them apart; anything else unchanged."""
    return int(number) if isinstance(number, float) and number.is_integer() and abs(number) <= 2**53 else number


def number(**bounds: Any) -> tuple[Any, ...]:
    """Annotations of a strict JSON number within `bounds`: `Annotated[float, *number(ge=0, le=1)]`."""
    return Field(strict=True, allow_inf_nan=False, **bounds), AfterValidator(in_range)


def integer(*, ge: int, le: int = 2**53 - 1) -> tuple[Any, ...]:
    """Annotations of a strict JSON integer: `Annotated[int, *integer(ge=2)]`."""
    return Field(strict=True, ge=ge, le=le), BeforeValidator(whole)


def text(**bounds: Any) -> tuple[Any, ...]:
    """Annotations of a string that every database can store: `Annotated[str, *text(max_length=80)]`."""
    return Field(strict=True, **bounds), AfterValidator(storable)


Number = Annotated[float, *number()]
Positive = Annotated[float, *number(gt=0)]
NonNegative = Annotated[float, *number(ge=0)]
Probability = Annotated[float, *number(ge=0, le=1)]
Integer = Annotated[int, *integer(ge=0)]
Count = Annotated[int, *integer(ge=1)]
Flag = Annotated[bool, Field(strict=True)]
Text = Annotated[str, *text()]
Label = Annotated[str, *text(min_length=1, max_length=200)]
# A class or a level, which may be written as a number.
Level = Annotated[
    Label,
    BeforeValidator(
        lambda value: str(whole(value)) if type(value) in (int, float) else value, json_schema_input_type=str | float
    ),
]


class Definition(BaseModel):
    """Immutable, and refuses unknown fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", serialize_by_alias=True, defer_build=True)

    def revised(self, **changes: Any) -> Self:
        """A validated copy with some fields changed. `model_copy` would keep stale cached properties."""
        try:
            return self.model_validate(self.model_dump() | changes)
        except ValidationError as error:
            raise _refusal(error, changes) from None

    def as_json(self) -> dict[str, Any]:
        """With its defaults filled in. A null stays only where leaving the field out would mean something else."""
        return {
            field.alias or name: _as_json(value)
            for name, field in type(self).model_fields.items()
            if (value := getattr(self, name)) is not None or field.default is not None
        }


def _as_json(value: Any) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], Definition):
        return [each.as_json() for each in value]
    return value.as_json() if isinstance(value, Definition) else value


def about(description: str) -> Any:
    """The description of a field in a result."""
    return Field(description=description)


class OrName:
    """Documents that a stored name may stand for a definition. Names are replaced before parsing."""

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return {"anyOf": [handler(schema), {"type": "string", "title": "Stored or built-in name"}]}


def by_shape(choose: Callable[[Any], str | None], expected: str) -> Discriminator:
    """Pick a union's member from the shape of the JSON. Tags are in angle brackets, so none looks like a key."""

    def tag(value: Any) -> str | None:
        return choose(dict(value) if isinstance(value, BaseModel) else value)

    return Discriminator(tag, custom_error_type="shape", custom_error_message=f"should be {expected}")


def parse(adapter: TypeAdapter[T], body: Any, limits: WorkLimits | None = None) -> T:
    """Validate decoded JSON. A refusal points into the body as sent."""
    try:
        return adapter.validate_python(body, context=limits)
    except ValidationError as error:
        raise _refusal(error, body) from None


def _refusal(error: ValidationError, body: Any) -> Refusal:
    details = error.errors(include_url=False, include_input=False)[:MOST_FAULTS]
    first, *more = dict.fromkeys(
        Fault(_printable(fault.pointer), _printable(fault.detail)) for each in details for fault in _faults(each, body)
    )
    return Refusal(first.pointer, first.detail, *more)


def _printable(message: str) -> str:
    return _UNSTORABLE.sub("\ufffd", message[:1000])


def _faults(error: ErrorDetails, body: Any) -> Iterator[Fault]:
    path = _path(error, body)
    pointer, context = pointer_to(*path), error.get("ctx", {})
    field = "the body" if not path else f"item {path[-1]}" if isinstance(path[-1], int) else listing([str(path[-1])])
    if isinstance(cause := context.get("error"), Refusal):
        yield from (Fault(pointer + fault.pointer, fault.detail) for fault in cause.faults)
    elif cause is not None:
        yield Fault(pointer, str(cause))
    elif error["type"] in ("union_tag_invalid", "union_tag_not_found"):
        key = context["discriminator"].strip("'")
        choices = f"must be one of {context['expected_tags']}" if "expected_tags" in context else "is required"
        yield Fault(pointer + pointer_to(key), f"{key!r} {choices}")
    elif error["type"] == "extra_forbidden":
        hint = _HINTS.get(str(path[-1]), "check its spelling and its place against /docs")
        yield Fault(pointer, f"{field} is not a field here; {hint}")
    elif error["type"] == "missing":
        yield Fault(pointer, f"{field} is required")
    elif error["type"] in ("model_type", "model_attributes_type", "dict_type"):
        yield Fault(pointer, f"{field} should be a JSON object")
    else:
        yield Fault(pointer, f"{field} " + re.sub(r"^(Input|String|List|Dictionary) ", "", error["msg"]))


def _path(error: ErrorDetails, body: Any) -> list[str | int]:
    """An error's location without the union tags that pydantic puts into it."""
    path: list[str | int] = []
    node, tag_passed = body, False
    for step in error["loc"]:
        if isinstance(node, dict) and not tag_passed and any(node.get(key) == step for key in _TAG_KEYS):
            tag_passed = True
        elif step != "[key]" and not re.fullmatch(r"<\w+>", str(step)):
            path.append(step)
            is_item = isinstance(node, list) and isinstance(step, int)
            node = node[step] if is_item else node.get(step) if isinstance(node, dict) else None
            tag_passed = False
    return path
