"""Feed-forward neural networks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from truerisk.core.definition import Count, Flag, NonNegative, integer, number
from truerisk.core.errors import Failure, Refusal
from truerisk.core.estimators.base import Cost, Incident, Shape, Traits, kind_field, parameter, standardize_field
from truerisk.core.estimators.classes import softmax
from truerisk.core.estimators.inputs import centre
from truerisk.core.estimators.replicates import Model, Rows
from truerisk.core.estimators.scikit import ScikitLearnEstimator
from truerisk.core.layout import Task
from truerisk.core.table import Array

MOST_WEIGHTS = 5_000_000
_CELLS_AT_ONCE = 1 << 15
# Training has settled if its last ten epochs lowered the loss by less than this.
_SETTLED = 1e-3
STILL_LEARNING = Incident("The network had not converged: its training loss was still falling at the last epoch.")
_ACTIVATIONS = {
    "relu": lambda z: np.maximum(z, 0, out=z),
    "tanh": lambda z: np.tanh(z, out=z),
    "logistic": lambda z: (1 + np.tanh(z / 2)) / 2,
    "identity": lambda z: z,
}


@dataclass(eq=False)
class NetworkModel(Model):
    """Layers of weights and biases. The last gives the response in its own units, or each class's score."""

    layers: list[tuple[Array, Array]]
    activation: str

    def predict(self, x: Array) -> Array:
        (weights, bias), activate = self.layers[-1], _ACTIVATIONS[self.activation]
        scores, step = np.empty((len(x), len(bias))), max(64, _CELLS_AT_ONCE // len(weights))
        for start in range(0, len(x), step):
            units = x[start : start + step]
            for hidden_weights, hidden_bias in self.layers[:-1]:
                units = units @ hidden_weights
                units += hidden_bias
                units = activate(units)
            scores[start : start + step] = units @ weights + bias
        return (scores if len(bias) == 1 else softmax(scores))[:, None]


class NeuralNetwork(ScikitLearnEstimator):
    """A multilayer perceptron trained by Adam; deep with several layers. A numeric response is standardised too."""

    traits = Traits("Neural network", parametric=False, flexibility="very high", interpretability="very low")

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

    def cost(self, shape: Shape) -> Cost:
        weights = self._weights(shape)
        forward = 5e-11 * weights + 2e-9 * self.width * self.depth
        steps = math.ceil(shape.n / self.batch_size) * (6e-5 + 4e-5 * self.depth + 1e-8 * weights)
        return Cost(1e-3 + self.epochs * (steps + 3 * shape.n * forward), 1e-8 + forward, weights)

    def build(self, task: Task, seed: int) -> Any:
        from sklearn.neural_network import MLPClassifier, MLPRegressor

        return (MLPClassifier if task is Task.CLASSIFICATION else MLPRegressor)(
            hidden_layer_sizes=(self.width,) * self.depth,
            activation=self.activation,
            alpha=self.alpha,
            learning_rate_init=self.learning_rate_init,
            max_iter=self.epochs,
            n_iter_no_change=self.epochs,
            random_state=seed,
        )

    def fit_rows(self, rows: Rows, variants: Sequence[Self]) -> NetworkModel:
        (n, outputs), level, sd = rows.y.shape, 0.0, 1.0
        if rows.task is Task.REGRESSION:
            level, sd = float(centre(rows.y[None])[0, 0, 0]), float(rows.y.std())
        standard = replace(rows, y=(rows.y - level) / (sd or 1))
        try:
            fitted = self.train(standard, batch_size=min(n, self.batch_size), shuffle=n > self.batch_size).trained
        except ValueError as error:
            raise Failure("The network's weights overflowed. Set standardize, or lower learning_rate_init.") from error
        weights, bias = fitted.coefs_[-1] * sd, fitted.intercepts_[-1] * sd + level
        if outputs == 2:
            weights, bias = weights * [0, 1], bias * [0, 1]
        losses = fitted.loss_curve_
        learning = min(losses[:-10], default=np.inf) - min(losses) > _SETTLED
        layers = [*zip(fitted.coefs_[:-1], fitted.intercepts_[:-1], strict=True), (weights, bias)]
        return NetworkModel(layers, self.activation, incidents={STILL_LEARNING: learning})
