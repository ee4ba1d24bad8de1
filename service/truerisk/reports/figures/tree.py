"""The top of a decision tree, from its root on the left to its leaves on the right."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from truerisk.core.evidence import Branch
from truerisk.reports.chart import BLUE, GREEN, GREY, Axis, Chart, Offer, Series, joined
from truerisk.reports.rounding import plain
from truerisk.reports.view import RunView


def offers(run: RunView) -> Iterator[Offer]:
    if run.picture is not None and run.picture.tree is not None:
        yield "tree", partial(_tree, run, run.picture.tree)


@dataclass(frozen=True)
class _Box:
    branch: Branch
    # What a row answers to the question of the box before.
    answer: str
    depth: int
    row: float

    @property
    def lines(self) -> list[str]:
        branch, rows = self.branch, f"{self.branch.rows:,} row{'s' * (self.branch.rows != 1)}"
        prediction = branch.prediction if isinstance(branch.prediction, str) else plain(branch.prediction)
        outcome = f"{branch.feature}?" if branch.children else f"→ {prediction}{' …' * (branch.feature is not None)}"
        return [" ".join(line.split()) for line in (f"{self.answer}: {rows}" if self.answer else rows, outcome)]


def _thresholds(branch: Branch) -> set[float | None]:
    return {branch.threshold}.union(*map(_thresholds, branch.children))


def _tree(run: RunView, root: Branch) -> Chart:
    thresholds = _thresholds(root)
    digits = next(count for count in range(4, 18) if len({plain(at, count) for at in thresholds}) == len(thresholds))
    boxes: list[_Box] = []
    links: list[tuple[list[float], list[float]]] = []

    def place(branch: Branch, answer: str, depth: int) -> float:
        signs, value = ("≤>", plain(branch.threshold, digits)) if branch.level is None else ("≠=", branch.level)
        rows = [place(child, f"{sign} {value}", depth + 1) for sign, child in zip(signs, branch.children, strict=False)]
        row = sum(rows) / 2 if rows else sum(not box.branch.children for box in boxes)
        links.extend(([depth, depth + 0.5, depth + 0.5, depth + 1], [row, row, each, each]) for each in rows)
        boxes.append(_Box(branch, answer, depth, row))
        return row

    place(root, "", 0)
    series = [Series(kind="line", x=joined(x for x, _ in links), y=joined(y for _, y in links), colour=GREY)]
    for leaves, colour in ((False, BLUE), (True, GREEN)):
        chosen = [box for box in boxes if (box.branch.feature is None) == leaves]
        x, y, texts = (
            [box.depth for box in chosen],
            [box.row for box in chosen],
            ["\n".join(box.lines) for box in chosen],
        )
        series.append(Series(kind="labels", x=x, y=y, texts=texts, colour=colour, style="faint"))
    title, ends = run.titled("Splits and predictions"), [box for box in boxes if not box.branch.children]
    top = "; ".join(", ".join(box.lines) for box in sorted(boxes, key=lambda box: box.depth)[:3])
    notes = ["Each box asks about a feature, or predicts (→). Thresholds are rounded."]
    notes += ["… marks further splits, which the result's rules describe."] * any(box.branch.feature for box in ends)
    return Chart(
        title=title,
        alt=f"{title}. From the root: {top}.",
        x=Axis(label="", scale="category", start=-0.5, end=max(box.depth for box in boxes) + 0.5, ticks=[]),
        y=Axis(label="", scale="category", start=len(ends) - 0.5, end=-0.5, ticks=[]),
        series=series,
        notes=notes,
    )
