"""An additive model's partial effects, and a tree's rules."""

import json
from typing import Any

import numpy as np

from truerisk.core.analyses.units import units
from truerisk.core.estimators.gam import GamFit
from truerisk.core.estimators.inputs import Inputs, Term
from truerisk.core.estimators.learner import Trained
from truerisk.core.estimators.trees.nodes import Nodes
from truerisk.core.estimators.trees.single import TreeFit
from truerisk.core.evidence import Branch, Picture
from truerisk.core.layout import Layout
from truerisk.core.table import Array

EFFECT_POINTS = 50
MOST_RULES = 500
PICTURED_DEPTH = 3


def finite(values: Array) -> list[Any]:
    """Numbers for JSON, with None for the others."""
    return np.where(np.isfinite(values), values, None).tolist()  # type: ignore[call-overload]


def partial_effects(trained: Trained, fit: GamFit) -> list[dict[str, Any]]:
    inputs, (shift, scale), found = trained.batch.inputs, units(trained), []
    classes = inputs.layout.classes
    for index, term in enumerate(inputs.terms):
        own = term.columns
        columns = trained.batch.x[0, :, own] * scale[0, :, own] + shift[0, :, own]
        if term.levels is None:
            points = np.unique(columns)
            points = (points if len(points) <= EFFECT_POINTS else np.linspace(points[0], points[-1], EFFECT_POINTS))[
                :, None
            ]
            x = points[:, 0].tolist()
        else:
            seen = np.flatnonzero((columns > 0.5).any(0))
            points, x = np.eye(len(term.levels))[seen], [term.levels[level] for level in seen]
        effect, error = fit.partial(index, (points - shift[0, :, own]) / scale[0, :, own])
        for output in range(1, len(classes)) if classes else [0]:
            found.append(
                {
                    "name": term.name,
                    **({"class": classes[output], "against": classes[0]} if classes else {}),
                    "x": x,
                    "effect": finite(effect[:, output]),
                    "std_error": None if error is None else finite(error[:, output]),
                }
            )
    return found


def _deepest_listed(nodes: Nodes) -> int | None:
    """The greatest depth at which the tree has at most `MOST_RULES` leaves; None if all of it has."""
    too_many = np.cumsum([*map(len, nodes.levels())]) >= MOST_RULES
    return int(too_many.argmax()) if too_many.any() else None


def _term_of(inputs: Inputs, column: int) -> Term:
    return next(term for term in inputs.terms if column < term.columns.stop)


def _conditions(inputs: Inputs, bounds: dict[tuple[int, bool], float]) -> list[str]:
    """`bounds` maps a column, and whether the case is above, to the tightest threshold on the way to a leaf."""
    found = []
    for (column, above), threshold in bounds.items():
        term = _term_of(inputs, column)
        if term.levels is None:
            name = f"({term.name})" if term.position is None else term.name
            found.append(f"{name} {'>' if above else '<='} {threshold:.15g}")
        elif above or not any((other, True) in bounds for other in range(term.columns.start, term.columns.stop)):
            level = json.dumps(term.levels[column - term.columns.start], ensure_ascii=False)
            found.append(f"{term.name} {'==' if above else '!='} {level}")
    return found


def _thresholds(trained: Trained, nodes: Nodes) -> Array:
    """In the data's own units."""
    shift, scale = units(trained)
    return nodes.threshold * scale[0, 0, nodes.column] + shift[0, 0, nodes.column]


def _prediction(layout: Layout, nodes: Nodes, node: int) -> float | str:
    return layout.show(np.round(nodes.value[node, None], 12) if layout.classes else nodes.value[node, None])[0]


def tree_picture(trained: Trained, fit: TreeFit, value: int) -> Picture:
    """The splits near the root. Rules merge the conditions on a path, so they do not show its shape."""
    inputs, nodes = trained.batch.inputs, fit.nodes(value)
    thresholds = _thresholds(trained, nodes)

    def branch(node: int, depth: int) -> Branch:
        found: dict[str, Any] = {"rows": int(nodes.rows[node]), "prediction": _prediction(inputs.layout, nodes, node)}
        if nodes.forks[node]:
            term = _term_of(inputs, column := int(nodes.column[node]))
            level = term.levels and term.levels[column - term.columns.start]
            children = nodes.children[node].tolist() if depth < PICTURED_DEPTH else ()
            found |= {"feature": term.name, "threshold": float(thresholds[node]), "level": level}
            found["children"] = [branch(child, depth + 1) for child in children]
        return Branch(**found)

    return Picture(layout=Layout((), response=inputs.layout.response), tree=branch(0, 0))


def rules(trained: Trained, fit: TreeFit, value: int) -> tuple[list[dict[str, Any]], list[str]]:
    """The leaves from left to right, and any note."""
    inputs, nodes = trained.batch.inputs, fit.nodes(value)
    layout, deepest, thresholds = inputs.layout, _deepest_listed(nodes), _thresholds(trained, nodes)
    found: list[dict[str, Any]] = []
    waiting: list[tuple[int, int, dict[tuple[int, bool], float]]] = [(0, 0, {})]
    while waiting:
        node, depth, bounds = waiting.pop()
        if nodes.forks[node] and depth != deepest:
            for child, above in ((nodes.children[node, 1], True), (nodes.children[node, 0], False)):
                waiting.append((child, depth + 1, bounds | {(int(nodes.column[node]), above): thresholds[node]}))
            continue
        found.append({"conditions": _conditions(inputs, bounds), "rows": int(nodes.rows[node])})
        found[-1]["prediction"] = _prediction(layout, nodes, node)
        if layout.classes:
            found[-1]["probabilities"] = dict(zip(layout.classes, nodes.value[node].tolist(), strict=True))
    if deepest is None:
        return found, []
    leaves = np.count_nonzero(~nodes.forks)
    return found, [f"The tree has {leaves:,} leaves, so the rules describe only its first {deepest} levels."]
