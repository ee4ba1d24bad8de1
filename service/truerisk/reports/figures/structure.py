"""Clusters and components: the rows in one or two dimensions, a dendrogram, a scree plot and loadings."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from truerisk.core.evidence import Picture
from truerisk.core.table import Array
from truerisk.reports import axes
from truerisk.reports.chart import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    ORANGE,
    RED,
    Chart,
    Offer,
    Series,
    class_style,
    joined,
)
from truerisk.reports.figures.estimates import upright_rule
from truerisk.reports.figures.pictures import by_class, described, rows_note, strays_note
from truerisk.reports.rounding import plain
from truerisk.reports.view import RunView

_MOST_LOADINGS = 20
_MOST_COMPONENTS = 3


def offers(run: RunView) -> Iterator[Offer]:
    if run.analysis != "unsupervised" or (picture := run.picture) is None:
        return
    yield "clusters" if "clusters" in run.result else "components", partial(_rows, run, picture)
    if "merges" in picture.more:
        yield "dendrogram", partial(_dendrogram, run, picture)
    if "variance_shares" in picture.more:
        yield "scree", partial(_scree, run, picture)
    if run.result.get("components"):
        yield "loadings", partial(_loadings, run)


def _groups(run: RunView, picture: Picture) -> tuple[Array, list[str | None]]:
    """Each row's group, and the groups' names: clusters, or else known classes."""
    assert picture.x is not None
    if picture.fitted is not None:
        count = len(run.result["clusters"]["sizes"])
        if count > len(COLOURS):
            return picture.fitted % len(COLOURS) ** 2, [None] * min(count, len(COLOURS) ** 2)
        return picture.fitted, [f"Cluster {index}" for index in range(count)]
    if picture.y is not None and len(classes := picture.layout.classes or ()) < len(COLOURS):
        return np.where(picture.y < 0, len(classes), picture.y), [*classes, *["Unknown"] * bool((picture.y < 0).any())]
    return np.zeros(len(picture.x)), ["Rows"]


def _rows(run: RunView, picture: Picture) -> Chart:
    assert picture.x is not None
    features, more, (groups, names) = picture.layout.features, picture.more, _groups(run, picture)
    x, flat = axes.linear(features[0].name, axes.bulk(picture.x[:, 0])), len(features) == 1
    if flat:
        heights = groups if picture.fitted is None else picture.fitted
        y = axes.categories("", [str(name) for name in names], downwards=True)
        y = y if names[0] else axes.linear("Cluster", heights, whole=True)
    else:
        heights, y = picture.x[:, 1], axes.linear(features[1].name, axes.bulk(picture.x[:, 1]))
    series = by_class(picture.x[:, 0], heights, groups, names)
    if (centres := more.get("centers")) is not None and len(centres) <= 4 * len(COLOURS):
        up = np.arange(len(centres)) if flat else centres[:, 1]
        series.append(Series(kind="points", name="Centres", x=centres[:, 0], y=up, marker="cross", large=True))
    for number, direction in enumerate(more.get("directions", ()), 1):
        reach = 2 / np.fmax(abs(direction[0]) / (x.end - x.start), abs(direction[1]) / (y.end - y.start))
        across, up = (more["mean"] + reach * np.array([[-1], [1]]) * direction).T
        look = {"colour": RED} if number == 1 else {"colour": INK, "style": "dashed"}
        series.append(Series(kind="line", name=f"Component {number}", x=across, y=up, **look))
    notes = rows_note(run, picture, len(picture.x)) + strays_note(picture, x, y)
    if picture.fitted is not None and len(run.result["columns"]) > 2:
        notes.append("The rows are seen along their first two principal components.")
    title = run.titled("The rows and their components" if picture.fitted is None else "Clusters")
    alt = described(title, series, y.label or "the group", x.label)
    return Chart(title=title, alt=alt, x=x, y=y, series=series, notes=notes)


def _dendrogram(run: RunView, picture: Picture) -> Chart:
    merges, sizes, cut = picture.more["merges"], picture.more["branch_sizes"], picture.more.get("cut", [0.0])[0]
    count, leaves = len(sizes), []
    # Each cluster's links, under its highest merge; under None, those above the cut.
    links: dict[int | None, list[tuple[list[float], list[float]]]] = {}

    def place(node: int, cluster: int | None) -> tuple[float, float]:
        if node < count:
            leaves.append(node)
            return len(leaves) - 1, 0
        height = merges[node - count, 2]
        cluster = node if cluster is None and height < cut else cluster
        (left, low), (right, high) = (place(int(child), cluster) for child in merges[node - count, :2])
        links.setdefault(cluster, []).append(([left, left, right, right], [low, height, height, high]))
        return (left + right) / 2, height

    place(2 * count - 2, None)
    series = [
        Series(
            kind="line",
            x=joined(x for x, _ in own),
            y=joined(y for _, y in own),
            colour=GREY if cluster is None else BLUE,
        )
        for cluster, own in links.items()
    ]
    whole, rows = bool((sizes == 1).all()), run.result["clusters"].get("rows") or range(count)
    label = "Row" if whole else "Rows in each branch"
    x = axes.categories(label, [str(rows[leaf]) if whole else plain(int(sizes[leaf])) for leaf in leaves])
    if (clusters := len(run.result["clusters"]["sizes"])) <= count:
        name = f"Cut into {clusters:,}"
        series.append(Series(kind="line", name=name, x=[x.start, x.end], y=[cut, cut], colour=RED, style="dashed"))
    title = run.titled("Dendrogram")
    alt = f"{title}: the last {len(merges)} merges, the highest at {plain(merges[-1, 2], 3)}."
    y = axes.linear("Height of the merge", axes.finite([0, cut], merges[:, 2]))
    notes = [] if whole else [f"Only the last {len(merges)} merges are drawn."]
    return Chart(title=title, alt=alt, x=x, y=y, series=series, notes=notes)


def _scree(run: RunView, picture: Picture) -> Chart:
    shares, kept = picture.more["variance_shares"], len(run.result.get("components", ()))
    numbers = np.arange(1, len(shares) + 1)
    x, y = axes.linear("Component", numbers, whole=True, ticks=12), axes.linear("Share of the variance", [0, 1])
    series = [
        Series(kind="line", name="Cumulative", x=numbers, y=np.cumsum(shares), colour=ORANGE, marker="square"),
        Series(kind="line", name="Each component", x=numbers, y=shares, colour=BLUE, marker="circle"),
    ]
    if kept < len(shares):
        series.append(Series(kind="line", name=f"{kept} kept", x=[kept + 0.5] * 2, y=[y.start, y.end], style="dotted"))
    title = run.titled("Scree plot")
    alt = f"{title}. The first components' shares of the variance: {', '.join(plain(each, 2) for each in shares[:5])}."
    return Chart(title=title, alt=alt, x=x, y=y, series=series)


def _loadings(run: RunView) -> Chart:
    columns, components = run.result["columns"], run.result["components"][:_MOST_COMPONENTS]
    loadings = np.array([each["loadings"] for each in components], dtype=float)
    kept = np.sort(np.argsort(-abs(loadings).max(0), kind="stable")[:_MOST_LOADINGS])
    y, series = axes.categories("", [columns[index] for index in kept], downwards=True), []
    for index, own in enumerate(loadings[:, kept]):
        (colour, marker), rows = class_style(index), np.arange(len(kept)) + 0.2 * (index - (len(loadings) - 1) / 2)
        stems = {"x": joined([0, each] for each in own), "y": joined([row, row] for row in rows)}
        series.append(Series(kind="line", colour=colour, style="faint", **stems))
        series.append(Series(kind="points", name=f"Component {index + 1}", x=own, y=rows, colour=colour, marker=marker))
    title, x = run.titled("Loadings"), axes.linear("Loading", axes.finite([0], loadings))
    notes = [f"The {len(kept)} largest of {len(columns):,} columns are shown."] * (len(kept) < len(columns))
    alt = described(title, series, "each column", "its loading")
    return Chart(title=title, alt=alt, x=x, y=y, series=[upright_rule(0, y, colour=GREY), *series], notes=notes)
