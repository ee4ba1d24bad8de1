"""Fitting an estimator straight to arrays."""

import numpy as np
from pydantic import TypeAdapter

from truerisk.core.definition import parse
from truerisk.core.estimators import AnyEstimator
from truerisk.core.estimators.base import Shape
from truerisk.core.estimators.inputs import Inputs
from truerisk.core.estimators.learner import Learner
from truerisk.core.layout import Layout, Sample, Variable

ADAPTER = TypeAdapter(AnyEstimator)


def estimator(kind, **parameters):
    return parse(ADAPTER, {"kind": kind, **parameters})


def train(definition, x, y, *, sweep=None, classes=None, levels=None, seed=0, replicates=None):
    """Fit `x` `[row, feature]`, or a batch. An integer `y` is a class; `levels` counts categories' levels."""
    x, y = np.asarray(x, dtype=float), np.asarray(y)
    x, y = (x, y) if x.ndim == 3 else (x.reshape(1, len(x), -1), y[None])
    classes = classes or (y.max() + 1 if y.dtype.kind == "i" else None)
    names = {position: tuple(f"l{level}" for level in range(count)) for position, count in (levels or {}).items()}
    features = tuple(Variable(f"x{position + 1}", names.get(position)) for position in range(x.shape[2]))
    layout = Layout(features, classes and tuple(f"c{index}" for index in range(classes)))
    variants = [definition.with_value(sweep[0], value) for value in sweep[1]] if sweep else [definition]
    shape = Shape(x.shape[1], Inputs(layout, definition.features))
    for variant in variants:
        variant.check(shape)
    sample = Sample(x, layout.encode_response(y.astype(float)))
    return Learner(variants, shape, seed).fit(sample, replicates or range(len(x)))


def predict(definition, x, y, at, **options):
    """One fit's numbers `[point]` or probabilities `[point, class]`; with a sweep, the sweep's values come first."""
    at = np.asarray(at, dtype=float)
    predictions = train(definition, x, y, **options).predict(at.reshape(len(at), -1))[0].swapaxes(0, 1)
    predictions = predictions[..., 0] if predictions.shape[2] == 1 else predictions
    return predictions if "sweep" in options else predictions[0]


def incidents(definition, x, y, **options):
    return {incident for incident, _ in train(definition, x, y, **options).incidents().counts}


def numbers(n=60, width=3, seed=0):
    """Features, a noisy numeric response, and new points."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, width))
    return x, np.sin(2 * x[:, 0]) + x[:, -1] + 0.3 * rng.normal(size=n), rng.normal(size=(40, width))


def labels(n=90, width=3, classes=3, seed=0):
    """Features, overlapping classes, and new points."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) % classes)
    x = rng.normal(size=(n, width)) * (1 + y[:, None] / 4) + 0.6 * rng.normal(size=(classes, width))[y]
    return x, y, rng.normal(size=(40, width))
