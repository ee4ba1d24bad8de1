"""The top of a decision tree, from its root on the left to its leaves on the right."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any

from truerisk.reports.chart import BLUE, GREEN, GREY, Axis, Chart, Offer, Series, joined
from truerisk.reports.rounding import plain
from truerisk.reports.view import RunView

_DEPTH = 3
Rule = Mapping[str, Any]


def offers(run: RunView) -> Iterator[Offer]:
    if run.result.get("rules"):
        yield "tree", partial(_tree, run)


def _outcome(rules: Sequence[Rule]) -> str:
    rows = sum(rule["rows"] for rule in rules)
    counted = f"{rows:,} row{'s' * (rows != 1)}"
    if len(rules) > 1:
        return counted
    prediction = rules[0]["prediction"]
    return f"→ {prediction if isinstance(prediction, str) else plain(prediction)} ({counted})"


def _tree(run: RunView) -> Chart:
    rules = run.result["rules"]
    nodes: list[tuple[int, float, str, bool]] = []
    links: list[tuple[list[float], list[float]]] = []
    ends: list[int] = []

    def place(below: Sequence[Rule], depth: int) -> float:
        """The row of the node that holds these leaves."""
        text = _outcome(below)
        if len(below) == 1 or depth == _DEPTH:
            row = float(len(ends))
            text += f", {len(below):,} leaves" * (len(below) > 1)
            ends.append(len(below))
        else:
            branches = groupby(below, lambda rule: rule["conditions"][depth : depth + 1])
            rows = [place(list(branch), depth + 1) for _, branch in branches]
            row = (rows[0] + rows[-1]) / 2
            links.extend(([depth, depth + 0.5, depth + 0.5, depth + 1], [row, row, each, each]) for each in rows)
        condition = "".join(below[0]["conditions"][depth - 1 : depth]) if depth else "All rows"
        nodes.append((depth, row, "\n".join(" ".join(line.split()) for line in (condition, text)), len(below) == 1))
        return row

    place(rules, 0)
    series = [Series(kind="line", x=joined(x for x, _ in links), y=joined(y for _, y in links), colour=GREY)]
    for leaves, colour in ((False, BLUE), (True, GREEN)):
        if chosen := [node for node in nodes if node[3] == leaves]:
            x, y, texts, _ = zip(*chosen, strict=True)
            series.append(Series(kind="labels", x=x, y=y, texts=list(texts), colour=colour, style="faint"))
    title, cut = run.titled("The tree"), max(ends) > 1
    return Chart(
        title=title,
        alt=f"{title}, with {len(rules):,} leaves. "
        + "; ".join(node[2].replace("\n", ": ") for node in nodes if node[0] <= 1)
        + ".",
        x=Axis(label="", scale="category", start=-0.5, end=max(node[0] for node in nodes) + 0.5, ticks=[]),
        y=Axis(label="", scale="category", start=len(ends) - 0.5, end=-0.5, ticks=[]),
        series=series,
        notes=[f"Only the first {_DEPTH} splits on each path are drawn; the result's rules have the rest."] * cut,
    )
