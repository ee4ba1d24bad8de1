"""Which classes are mistaken for which."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from truerisk.reports import axes
from truerisk.reports.chart import BLUE, Chart, Offer, Series, joined, tint
from truerisk.reports.rounding import plain
from truerisk.reports.view import RunView

_MOST_CLASSES = 10
_SHADES = 8
_SOURCES = {"population": "in the population", "test": "on the test rows", "training": "on the training rows"}


def offers(run: RunView) -> Iterator[Offer]:
    if "confusion" in run.result:
        yield "confusion", partial(_matrix, run)


def _matrix(run: RunView) -> Chart:
    confusion = run.result["confusion"]
    source = next(name for name in _SOURCES if name in confusion)
    joint = source == "population"
    cells = [[cell["value"] if joint else cell for cell in row] for row in confusion[source]]
    matrix = np.nan_to_num(np.array(cells, dtype=float))
    kept = np.sort(np.argsort(-matrix.sum(1), kind="stable")[:_MOST_CLASSES])
    names, shown = [confusion["classes"][index] for index in kept], matrix[np.ix_(kept, kept)]
    shades = np.round(_SHADES * shown / (shown.max() or 1))
    series = []
    for shade in np.unique(shades):
        rows, columns = np.nonzero(shades == shade)
        x, y = joined(columns[:, None] + [-0.49, 0.49, 0.49, -0.49]), joined(rows[:, None] + [-0.48, -0.48, 0.48, 0.48])
        series.append(Series(kind="area", x=x, y=y, colour=tint(BLUE, 0.03 + 0.55 * shade / _SHADES)))
    rows, columns = np.indices(shown.shape)
    texts = [f"{cell:.1%}" if joint else plain(cell) for cell in shown.ravel().tolist()]
    series.append(Series(kind="labels", x=columns, y=rows, texts=texts))
    folded = source == "test" and run.analysis == "cross_validation"
    title = run.titled("Confusion on the held-out rows" if folded else f"Confusion {_SOURCES[source]}")
    right = np.trace(matrix) / (matrix.sum() or 1)
    return Chart(
        title=title,
        alt=f"{title}: true classes in rows, predicted ones in columns. About {right:.0%} lies on the diagonal.",
        x=axes.categories("Predicted class", names),
        y=axes.categories("True class", names, downwards=True),
        series=series,
        notes=[f"The {len(kept)} commonest of {len(matrix):,} classes are shown."] * (len(kept) < len(matrix)),
    )
