"""Arithmetic as a student types it. Python's parser reads it, an allow-list admits it, and numpy computes it."""

import ast
import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Annotated, Any, TypeVar

import numpy as np
from pydantic import PlainValidator, ValidationInfo, WithJsonSchema
from scipy.special import expit

from truerisk.core.definition import in_range, storable
from truerisk.core.degree import Degree
from truerisk.core.errors import Refusal, listing
from truerisk.core.layout import Layout, Variable
from truerisk.core.table import Array

T = TypeVar("T")
Parameters = Mapping[str, float]

CONSTANTS = {"pi": math.pi, "π": math.pi, "e": math.e}


def _test(condition: Callable[..., Any]) -> Callable[..., Any]:
    """A condition worth 0 or 1, and undefined where an operand is."""
    return lambda *operands: np.where(reduce(np.logical_or, map(np.isnan, operands)), np.nan, condition(*operands))


def _where(condition: Any, then: Any, otherwise: Any) -> Any:
    return np.where(np.isnan(condition), np.nan, np.where(condition, then, otherwise))


# Each function with its number of arguments; None stands for two or more.
FUNCTIONS: dict[str, tuple[Callable[..., Any], int | None]] = {
    **{name: (getattr(np, name), 1) for name in "sin cos tan exp log sqrt abs tanh floor sign".split()},  # noqa: SIM905
    "ln": (np.log, 1),
    "sigmoid": (expit, 1),
    "min": (np.minimum, None),
    "max": (np.maximum, None),
    "where": (_where, 3),
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: _test(np.logical_not),
    ast.And: _test(np.logical_and),
    ast.Or: _test(np.logical_or),
    ast.Eq: _test(np.equal),
    ast.NotEq: _test(np.not_equal),
    ast.Lt: _test(np.less),
    ast.LtE: _test(np.less_equal),
    ast.Gt: _test(np.greater),
    ast.GtE: _test(np.greater_equal),
}
_SYMBOLS = {"^": "**", "−": "-", "×": "*", "·": "*", "≤": "<=", "≥": ">=", "≠": "!=", "²": "**2.0 ", "³": "**3.0 "}
_TOKEN = re.compile(
    r"""(?P<level>"[^"]*"|'[^']*')|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"""
    r"""|(?P<name>`[^`]+`|[^\W\d²³][^\W²³]*)|(?P<symbol>\*\*|[<>=!]=|[-+*/(),<>])|(?P<other>\S)"""
)
_SYNTAX = "+ - * / ^, comparisons, and, or, not, and the functions " + ", ".join(FUNCTIONS)
_HINTS = {"=": "write only the right-hand side, and compare with ==", "&": "write and", "|": "write or, or abs(x)"}


@dataclass(frozen=True)
class _Level:
    text: str


@dataclass(frozen=True)
class _Call:
    function: Callable[..., Any]
    arity: int


# A number, a name, a category's level, or an operation on the steps before it.
_Step = float | str | _Level | _Call


@dataclass(frozen=True)
class Expression:
    """A formula in postfix order, so that no walk over it recurses."""

    steps: tuple[_Step, ...]

    @property
    def names(self) -> set[str]:
        return {step for step in self.steps if isinstance(step, str)}

    def evaluate(self, layout: Layout, x: Array, parameters: Parameters) -> Array:
        """The value at each point of `x` `[..., feature]`. It is NaN where the arithmetic is undefined."""

        def feature(position: int) -> Any:
            variable = layout.features[position]
            return x[..., position] if variable.levels is None else (variable, x[..., position])

        with np.errstate(all="ignore"):
            value = self._fold(layout, parameters, feature, _apply)
        return np.broadcast_to(_numeric(value), x.shape[:-1])

    def degree(self, layout: Layout, parameters: Parameters) -> Degree:
        with np.errstate(all="ignore"):
            degree = self._fold(layout, parameters, lambda position: Degree.linear(layout, [position]), _apply_degree)
        return degree if isinstance(degree, Degree) else Degree()

    def _fold(
        self, layout: Layout, parameters: Parameters, feature: Callable[[int], Any], apply: Callable[..., Any]
    ) -> Any:
        stack: list[Any] = []
        for step in self.steps:
            if isinstance(step, _Call):
                stack[-step.arity :] = [apply(step.function, stack[-step.arity :])]
            elif not isinstance(step, str):
                stack.append(step)
            elif step in layout.positions:
                stack.append(feature(layout.positions[step]))
            elif step in parameters or step in CONSTANTS:
                stack.append(float(parameters[step] if step in parameters else CONSTANTS[step]))
            else:
                known = listing([*parameters, *layout.positions, *layout.unused, "pi", "e"])
                raise Refusal("", f"the formula uses {listing([step])}, but the names it can use are {known}")
        return stack[0]


def _numeric(operand: Any) -> Any:
    if isinstance(operand, tuple):
        name, level = operand[0].name, operand[0].levels[0]
        raise Refusal("", f'{name!r} is a category; compare it with a level, as in {name} == "{level}"')
    if isinstance(operand, _Level):
        raise Refusal("", f"{listing([operand.text])} is text, which can only be compared with a category by == or !=")
    return operand


def _apply(function: Callable[..., Any], operands: list[Any]) -> Any:
    if function in (_OPERATORS[ast.Eq], _OPERATORS[ast.NotEq]):
        for category, level in (operands, operands[::-1]):
            if isinstance(category, tuple) and isinstance(level, _Level):
                return function(category[1], _level_index(category[0], level.text))
    return function(*map(_numeric, operands))


def _level_index(variable: Variable, level: str) -> float:
    levels = variable.levels or ()
    if level not in levels:
        raise Refusal("", f"{variable.name!r} has no level {listing([level])}; its levels are {listing(levels)}")
    return float(levels.index(level))


def _apply_degree(function: Callable[..., Any], operands: list[Any]) -> Any:
    """Constants stay numbers, so that an exponent such as `k + 1` is known."""
    if all(isinstance(operand, float) for operand in operands):
        return float(function(*operands))
    first, *rest = degrees = [operand if isinstance(operand, Degree) else Degree() for operand in operands]
    if function in (np.add, np.subtract, np.negative, np.positive):
        return reduce(Degree.__or__, degrees)
    if function is np.multiply:
        return first * rest[0]
    if function is np.divide:
        return first * rest[0].opaque()
    if function is np.power and isinstance(power := operands[1], float) and power >= 0 and power.is_integer():
        return first**power
    if function is _where:
        return first.opaque() * (rest[0] | rest[1])
    return reduce(Degree.__or__, degrees).opaque()


@lru_cache(maxsize=1024)
def expression(formula: str | float) -> Expression:
    """Read a formula, or refuse it."""
    if not isinstance(formula, str):
        return Expression((float(formula),))
    source, atoms = _as_python(formula)
    try:
        tree = ast.parse(source, mode="eval").body
    except (RecursionError, MemoryError):
        raise Refusal("", "the formula nests too deeply; split it or write it with fewer terms") from None
    except SyntaxError as error:
        unbalanced = formula.count("(") != formula.count(")")
        cause = "an operator or an operand is missing"
        cause = "its brackets do not match" if unbalanced else "it nests too deeply" if "nested" in error.msg else cause
        raise Refusal("", f"the formula cannot be read: {cause}") from None
    steps: list[_Step] = []
    pending: list[ast.expr | _Step] = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, ast.expr):
            pending.extend(reversed(list(_parts(item, atoms))))
        elif len(steps) > 3 * len(formula):  # Chained comparisons repeat their middle, which nesting would double.
            raise Refusal("", "the formula nests chained comparisons too deeply; join them with and")
        else:
            steps.append(item)
    return Expression(tuple(steps))


def _as_python(formula: str) -> tuple[str, dict[str, _Step]]:
    """The formula with a placeholder for each number, name and level, so that `lambda` or `05` is no trouble."""
    words: list[str] = []
    atoms: dict[str, _Step] = {}
    for match in _TOKEN.finditer(formula):
        token, kind = match.group(), match.lastgroup
        if kind == "other" and token not in _SYMBOLS:
            hint = _HINTS.get(token, f"a formula can use {_SYNTAX}")
            raise Refusal("", f"{token!r} at position {match.start() + 1} is not allowed; {hint}")
        if kind in ("symbol", "other") or token in ("and", "or", "not"):
            words.append(_SYMBOLS.get(token, token))
            continue
        if words and (words[-1] in atoms or words[-1] == ")"):
            raise Refusal("", f"an operator is missing at position {match.start() + 1}; write 2*x, not 2x")
        words.append(f"_{len(atoms)}")
        atoms[words[-1]] = (
            float(token) if kind == "number" else _Level(token[1:-1]) if kind == "level" else token.strip("`")
        )
    return " ".join(words), atoms


def _parts(node: ast.expr, atoms: dict[str, _Step]) -> Iterator[ast.expr | _Step]:
    """A node's operands and operations in postfix order. Whatever is not matched here is refused."""
    match node:
        case ast.Name(id=placeholder):
            yield atoms[placeholder]
        case ast.Constant(value=float(value)):
            yield value
        case ast.UnaryOp(op=op, operand=operand):
            yield from (operand, _Call(_OPERATORS[type(op)], 1))
        case ast.BinOp(
            left=ast.Name(id=one),
            op=ast.Sub(),
            right=ast.Call(func=ast.Name(id=placeholder), args=[argument], keywords=[]),
        ) if (atoms[one], atoms[placeholder]) == (1.0, "sigmoid"):
            # The subtraction would round a small probability to 0, and its log loss to infinity.
            yield from (argument, _Call(np.negative, 1), _Call(expit, 1))
        case ast.BinOp(left=left, op=op, right=right):
            yield from (left, right, _Call(_OPERATORS[type(op)], 2))
        case ast.BoolOp(op=op, values=values):
            yield from values
            yield from [_Call(_OPERATORS[type(op)], 2)] * (len(values) - 1)
        case ast.Compare(left=left, ops=ops, comparators=rights):
            for first, test, second in zip([left, *rights], ops, rights, strict=False):
                yield from (first, second, _Call(_OPERATORS[type(test)], 2))
            yield from [_Call(_OPERATORS[ast.And], 2)] * (len(ops) - 1)
        case ast.Call(func=ast.Name(id=placeholder), args=arguments, keywords=[]) if atoms[placeholder] in FUNCTIONS:
            name = str(atoms[placeholder])
            function, arity = FUNCTIONS[name]
            if len(arguments) != arity and (arity or len(arguments) < 2):
                raise Refusal("", f"{name} takes {arity or 'two or more'} argument(s), not {len(arguments)}")
            yield from arguments
            yield from [_Call(function, arity)] if arity else [_Call(function, 2)] * (len(arguments) - 1)
        case ast.Call(func=called):
            atom = atoms[called.id] if isinstance(called, ast.Name) else None
            what = f"{listing([atom])} is not a function" if isinstance(atom, str) else "an operator is missing"
            raise Refusal("", f"{what}; to multiply write a*(b), and the functions are {', '.join(FUNCTIONS)}")
        case _:
            raise Refusal("", f"the formula must be one expression (decimals take a point), made with {_SYNTAX}")


def _validate(formula: Any, info: ValidationInfo) -> str | float:
    if isinstance(formula, bool) or not isinstance(formula, str | int | float):
        raise ValueError('a formula is a number or text such as "sin(2*pi*x)"')
    if not isinstance(formula, str):
        return float(in_range(formula))
    if info.context and len(formula) > (limit := info.context.max_formula_length):
        raise ValueError(f"the formula has {len(formula):,} characters, and the limit is {limit:,}")
    expression(storable(formula))
    return formula


Formula = Annotated[
    str | float, PlainValidator(_validate), WithJsonSchema({"anyOf": [{"type": "string"}, {"type": "number"}]})
]


def evaluate(
    formula: str | float, layout: Layout, x: Array, parameters: Parameters, *, infinite: bool = False
) -> Array:
    """A formula's values at `x`, refused where they are undefined, or infinite unless `infinite` allows it."""
    values = expression(formula).evaluate(layout, x, parameters)
    bad = np.isnan(values) if infinite else ~np.isfinite(values)
    if bad.any():
        cause = "a logarithm or root of a negative number, a division by zero or an overflow"
        raise Refusal("", f"the formula has no finite value at {layout.where(x, bad)}; look for {cause}")
    return values


def check_parameters(parameters: Parameters, layout: Layout) -> None:
    if shared := [name for name in parameters if name in layout.positions]:
        raise Refusal("/parameters", f"{listing(shared)} is both a parameter and a feature; rename one")
