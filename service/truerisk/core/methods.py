"""The table of methods, derived from the estimator classes."""

import inspect
from functools import cache
from typing import Any, get_args

from pydantic import BaseModel, Field

from truerisk.core.estimators import AnyEstimator
from truerisk.core.estimators.base import BaseEstimator, Direction
from truerisk.core.layout import Task

ESTIMATORS: tuple[type[BaseEstimator], ...] = get_args(get_args(AnyEstimator)[0])


class Parameter(BaseModel):
    """One field of an estimator."""

    name: str = Field(description="The field's name.")
    type: str = Field(description="Its JSON type, or several joined by `or`.")
    choices: list[str] = Field(description="The words that it accepts, if any.")
    default: Any = Field(description="Its value when it is left out.")
    description: str = Field(description="What it means.")
    sweepable: bool = Field(description="Whether a sweep can be over it.")
    one_fit: bool = Field(description="Whether one fit serves a whole sweep over it.")
    larger_is: Direction | None = Field(description="What raising it does, if it moves flexibility at all.")


class Method(BaseModel):
    """A kind of estimator and its place among the others."""

    kind: str = Field(description="The estimator's `kind` in a request.")
    title: str = Field(description="The textbook's name for it.")
    description: str = Field(description="What it fits.")
    tasks: list[Task] = Field(description="The responses that it predicts; none if it is unsupervised.")
    parameters: list[Parameter] = Field(description="Its fields other than `kind`.")
    supervised: bool = Field(description="Whether it learns from a response.")
    parametric: bool = Field(description="Whether its form is fixed before the data are seen.")
    flexibility: str = Field(description="How wide a range of shapes it can take, from `none` to `very high`.")
    interpretability: str = Field(description="How easily a fit is read, from `very low` to `high`.")


def _parameter(estimator: type[BaseEstimator], name: str, schema: dict[str, Any]) -> Parameter:
    options, field = schema.get("anyOf", [schema]), estimator.model_fields[name]
    return Parameter(
        name=name,
        type=" or ".join(dict.fromkeys(option.get("type", "object") for option in options)),
        choices=[word for option in options for word in option.get("enum", [option.get("const")]) if word],
        default=None if field.is_required() else field.default,
        description=field.description or "",
        sweepable=name in estimator.sweepable(),
        one_fit=name in estimator.one_fit,
        larger_is=estimator.sweepable().get(name),
    )


def _method(estimator: type[BaseEstimator]) -> Method:
    properties = estimator.model_json_schema()["properties"]
    kind, traits = properties.pop("kind")["const"], estimator.traits
    # What every learner shares comes after what is the method's own.
    names = sorted(properties, key=lambda name: name in ("features", "standardize"))
    return Method(
        kind=kind,
        title=traits.title,
        description=" ".join((inspect.getdoc(estimator) or "").split()),
        tasks=list(estimator.tasks) if estimator.supervised else [],
        parameters=[_parameter(estimator, name, properties[name]) for name in names],
        supervised=estimator.supervised,
        parametric=traits.parametric,
        flexibility=traits.flexibility,
        interpretability=traits.interpretability,
    )


@cache
def describe_methods() -> list[Method]:
    """Every kind of estimator, in the order of the union."""
    return [_method(estimator) for estimator in ESTIMATORS]
