"""Feed-forward neural networks."""

import math
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from truerisk.core.definition import Count, Flag, NonNegative, integer, number
from truerisk.core.errors import Failure, Refusal
from truerisk.core.estimators.base import Cost, Incident, Shape, Traits, kind_field, parameter, standardize_field
from truerisk.core.estimators.classes import softmax
from truerisk.core.estimators.inputs import centre
from truerisk.core.estimators.perceptrons import ACTIVATIONS, Activation, Recipe, Training
from truerisk.core.estimators.replicates import Model, ModelsEstimator, Rows
from truerisk.core.layout import Task
from truerisk.core.splitting import Indices
from truerisk.core.table import Array

MOST_WEIGHTS = 5_000_000
_CELLS_AT_ONCE = 1 << 16
# A sweep over epochs keeps a copy of the weights for each value, unless the hidden layers have more than this.
_MOST_COPIED_WEIGHTS = 1 << 17
# Training has settled if its last ten epochs lowered the loss by less than this.
_SETTLED = 1e-3
STILL_LEARNING = Incident("The network had not converged: its training loss was still falling at the last epoch.")


@dataclass(eq=False)
class NetworkModel(Model):
    """Layers `[sweep value, unit, input]`. The last gives the response in its own units, or each class's score."""

    layers: list[Array]
    activation: Activation

    def predict(self, x: Array) -> Array:
        values, outputs, inputs = self.layers[-1].shape
        scores, step = np.empty((values, outputs, len(x))), max(64, _CELLS_AT_ONCE // (values * inputs))
        for start in range(0, len(x), step):
            units = x[start : start + step].T
            for layer in self.layers:
                units = layer[..., :-1] @ units
                units += layer[..., -1:]
                if layer is not self.layers[-1]:
                    self.activation.apply(units)
            scores[..., start : start + step] = units
        return scores.transpose(2, 0, 1) if outputs == 1 else softmax(scores.transpose(2, 0, 1))


class NeuralNetwork(ModelsEstimator):
    """A multilayer perceptron trained by Adam; deep with several layers. A numeric response is standardised too."""

    traits = Traits("Neural network", parametric=False, flexibility="very high", interpretability="very low")
    one_fit = frozenset({"epochs"})

    kind: Literal["neural_network"] = kind_field()
    standardize: Flag = standardize_field(True)
    width: Count = parameter(32, "The units in each hidden layer.", larger="more flexible")
    depth: Annotated[int, *integer(ge=1, le=50)] = parameter(1, "The number of hidden layers.", larger="more flexible")
    epochs: Annotated[int, *integer(ge=1, le=1_000_000)] = parameter(
        200, "The passes over the training rows. All of them are made.", larger="more flexible"
    )
    alpha: NonNegative = parameter(1e-4, "The weight of the penalty on squared weights.", larger="less flexible")
    activation: Literal["relu", "tanh", "logistic", "identity"] = Field(
        "relu", description="The hidden units' function."
    )
    learning_rate_init: Annotated[float, *number(gt=0, le=10)] = parameter(0.01, "Adam's step size.")
    batch_size: Count = parameter(200, "The rows in each step, or all of them if there are fewer.")

    def _weights(self, shape: Shape) -> int:
        return self.width * (shape.inputs.width + shape.layout.outputs + (self.depth - 1) * self.width)

    def check(self, shape: Shape) -> None:
        if (weights := self._weights(shape)) > MOST_WEIGHTS:
            cause = f"the network has {weights:,} weights, and the limit is {MOST_WEIGHTS:,}"
            raise Refusal("/width", f"{cause}; lower width or depth")

    def fits_once(self, name: str) -> bool:
        return super().fits_once(name) and self.depth * self.width**2 <= _MOST_COPIED_WEIGHTS

    def cost(self, shape: Shape) -> Cost:
        weights, steps = self._weights(shape), self.epochs * math.ceil(shape.n / self.batch_size)
        forward = 4e-11 * weights + 5e-10 * self.width * self.depth
        fit = 3e-4 + steps * 4e-9 * weights + self.epochs * shape.n * (1e-8 + 3 * forward)
        return Cost(fit, 1e-8, value_cells=weights, value_predict=forward, call=steps * (1.5e-5 + 1e-5 * self.depth))

    def fit_samples(self, samples: Sequence[Rows], variants: Sequence[Self]) -> list[Model]:
        """Samples that hold as many classes train together, as many at a time as stay in cache."""
        if not samples:
            return []
        models: dict[Rows, Model] = {}
        n, inputs = samples[0].x.shape
        cells = self.width * (self.depth * min(n, self.batch_size) + inputs + (self.depth - 1) * self.width)
        step = max(1, _CELLS_AT_ONCE // cells)
        for outputs in {rows.y.shape[1] for rows in samples}:
            alike = [rows for rows in samples if rows.y.shape[1] == outputs]
            for some in (alike[start : start + step] for start in range(0, len(alike), step)):
                models.update(zip(some, self._train(some, variants), strict=True))
        return [models[rows] for rows in samples]

    @np.errstate(all="ignore")
    def _train(self, samples: Sequence[Rows], variants: Sequence[Self]) -> list[Model]:
        x, y = np.array([rows.x for rows in samples]), np.array([rows.y for rows in samples])
        classes = y.shape[2] if samples[0].task is Task.CLASSIFICATION else 0
        level, sd = (np.zeros((len(y), 1, 1)), np.ones((len(y), 1, 1))) if classes else (centre(y), y.std(1)[:, None])
        y = y[..., 1:] if classes == 2 else (y - level) / np.where(sd > 0, sd, 1)
        sizes, activation = [x.shape[2], *[self.width] * self.depth, y.shape[2]], ACTIVATIONS[self.activation]
        recipe = Recipe(sizes, classes > 0, activation, self.alpha, self.learning_rate_init, self.batch_size)
        epochs = np.array([variant.epochs for variant in variants])
        parameters, learning = _stops(Training(recipe, x, y, [rows.seed for rows in samples]), epochs)
        if not np.isfinite(parameters).all():
            raise Failure("The network's weights overflowed. Set standardize, or lower learning_rate_init.")
        *hidden, last = recipe.layers(parameters)
        last *= sd[..., None]
        last[..., -1] += level
        layers = [*hidden, np.concatenate([0 * last, last], axis=2) if classes == 2 else last]
        return [
            NetworkModel([layer[each] for layer in layers], activation, incidents={STILL_LEARNING: learning[each]})
            for each in range(len(samples))
        ]


def _stops(training: Training, epochs: Indices) -> tuple[Array, Any]:
    """The parameters `[network, stop, parameter]` after so many epochs, and whether the loss was still falling."""
    networks, count = training.parameters.shape
    parameters, learning = np.empty((networks, len(epochs), count)), np.empty((networks, len(epochs)), dtype=bool)
    # The lowest loss so far, now and at each of the last ten epochs.
    lowest, wanted = deque([np.full(networks, np.inf)], maxlen=11), set(epochs.tolist())
    for epoch, losses in zip(range(1, epochs.max() + 1), training.epochs(), strict=False):
        lowest.append(np.minimum(lowest[-1], losses))
        if epoch in wanted:
            parameters[:, epochs == epoch] = training.parameters[:, None]
            learning[:, epochs == epoch] = (lowest[0] - lowest[-1] > _SETTLED)[:, None]
    return parameters, learning
