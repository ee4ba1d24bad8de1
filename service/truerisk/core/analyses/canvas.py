"""The grid on which a run's fits are kept for its figures."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from truerisk.core.analyses.points import axes_of, mesh
from truerisk.core.errors import Refusal
from truerisk.core.estimators.learner import Trained
from truerisk.core.evidence import Picture
from truerisk.core.layout import Sample
from truerisk.core.losses import votes
from truerisk.core.setting import Setting
from truerisk.core.splitting import Indices
from truerisk.core.table import Array

MOST_ROWS = 500
MOST_CLASSES = 12
_POINTS_ALONG = {1: 200, 2: 72}


def thinned(n: int) -> Indices:
    """At most `MOST_ROWS` of n rows, spread evenly, since given rows may be sorted."""
    return np.linspace(0, n - 1, min(n, MOST_ROWS)).astype(np.intp)


def without_strays(values: Array) -> Array:
    """Less any that lie very far from all but the outermost twentieth, and would leave no room to see the rest."""
    if len(values) < 5:
        return values
    trim = max(1, len(values) // 20)
    low, high = np.partition(values, [trim, -1 - trim])[[trim, -1 - trim]]
    reach = 30 * (high - low) or np.inf
    return values[(values >= low - reach) & (values <= high + reach)]


class Canvas:
    """Spans one feature, or two numeric ones if `planes` allows. A figure is never worth failing a run for."""

    def __init__(self, setting: Setting, *, planes: bool = True) -> None:
        self.setting, self.layout = setting, setting.layout
        features = self.layout.features
        plane = planes and len(features) == 2 and not any(feature.levels for feature in features)
        self._spanned = (len(features) == 1 or plane) and self.layout.outputs <= MOST_CLASSES
        self.points = _POINTS_ALONG[len(features)] ** len(features) if self._spanned else 0

    @cached_property
    def axes(self) -> list[Array]:
        if not self._spanned:
            return []
        count = _POINTS_ALONG[len(self.layout.features)]
        axes = axes_of(self.setting, count + 1)
        if len(axes) == 2 and any(len(axis) != count + 1 for axis in axes):
            return []
        if self.setting.population is None:
            for position, column in enumerate(self.setting.sample().x[0].T):
                if len(axes[position]) == count + 1 and not self.layout.features[position].levels:
                    kept = without_strays(column)
                    axes[position] = np.linspace(kept.min(), kept.max(), count + 1)
        # The middles of the cells, since a formula such as log(x) fails at the very end of its range.
        return [(axis[1:] + axis[:-1]) / 2 if len(axis) == count + 1 else axis[:MOST_ROWS] for axis in axes]

    def fits(self, trained: Trained) -> Any:
        """`[replicate, point, sweep value, output]` in the stored type, or None."""
        if not self.axes:
            return None
        try:
            return np.concatenate([self._compact(each) for _, each in trained.chunks(mesh(self.axes))], axis=1)
        except Refusal:
            return None

    def _compact(self, values: Array) -> Any:
        if len(self.axes) == 2 and self.layout.classes is not None:
            return (np.clip(values, 0, 1) * 255 + 0.5).astype(np.uint8)
        return values.astype(np.float32)

    @cached_property
    def _truth(self) -> Any:
        population = self.setting.population
        try:
            return self._compact(population.truth(mesh(self.axes)).mean) if population and self.axes else None
        except Refusal:
            return None

    def shown_rows(self, sample: Sample) -> Sample:
        """Of the first replicate."""
        return sample.take(thinned(sample.n))

    def as_numbers(self, outputs: Array) -> Array:
        """Responses or predictions `[..., output]` as a number or a class's index."""
        return outputs[..., 0] if self.layout.classes is None else votes(outputs).argmax(-1).astype(np.uint8)

    def picture(
        self,
        rows: Sample | None,
        fits: Any = None,
        fitted: Array | None = None,
        more: Iterable[tuple[str, Array]] = (),
    ) -> Picture:
        """`fits` is `[fit, point, output]`, and `fitted` `[row]` as from `as_numbers`."""
        shape = (*map(len, self.axes), self.layout.outputs)
        drawn = self.layout.features if len(self.layout.features) <= 2 else ()
        return Picture(
            layout=replace(self.layout, features=drawn, unused=()),
            axes=self.axes,
            finite=any(len(axis) != _POINTS_ALONG[len(self.axes)] for axis in self.axes),
            truth=None if self._truth is None else self._truth.reshape(shape),
            fits=None if fits is None else fits.reshape(-1, *shape),
            x=rows.x[0] if rows and drawn else None,
            y=self.as_numbers(rows.y[0]) if rows and rows.y.size else None,
            fitted=fitted,
            more=dict(more),
        )
