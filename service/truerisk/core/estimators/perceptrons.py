"""Training small multilayer perceptrons side by side, by Adam. From the same seed, each is scikit-learn's."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from truerisk.core.estimators.classes import softmax
from truerisk.core.table import Array

# Adam's rates of forgetting the gradient and its square, and what keeps its division finite.
_MOMENTUM, _SQUARES, _EPSILON = 0.9, 0.999, 1e-8


class Activation(NamedTuple):
    """A function that works in place, its slope given its value, and the spread of starting weights that suits it."""

    apply: Callable[[Array], object]
    slope: Callable[[Array], Any]
    spread: float = 6


ACTIVATIONS = {
    "relu": Activation(lambda z: np.maximum(z, 0, out=z), lambda a: (a > 0).astype(float)),
    "tanh": Activation(lambda z: np.tanh(z, out=z), lambda a: 1 - a * a),
    "logistic": Activation(lambda z: np.divide(1 + np.tanh(z / 2), 2, out=z), lambda a: a * (1 - a), spread=2),
    "identity": Activation(lambda z: z, lambda a: 1),
}


@dataclass(frozen=True)
class Recipe:
    """`sizes` count the units in each layer, from the inputs to the outputs. Two classes have one, their log-odds."""

    sizes: Sequence[int]
    classifies: bool
    activation: Activation
    alpha: float
    learning_rate: float
    batch_size: int

    def layers(self, flat: Array) -> list[Array]:
        """Views `[..., unit, input]` of parameters `[..., parameter]`. A layer's last input is 1, for its biases."""
        shapes = [(units, inputs + 1) for inputs, units in pairwise(self.sizes)]
        ends = accumulate(units * inputs for units, inputs in shapes)
        return [
            flat[..., end - units * inputs : end].reshape(*flat.shape[:-1], units, inputs)
            for end, (units, inputs) in zip(ends, shapes, strict=True)
        ]

    @property
    def parameters(self) -> int:
        return sum(units * (inputs + 1) for inputs, units in pairwise(self.sizes))


class Training:
    """One network for each seed, on its own `x` `[network, row, column]` and `y` `[network, row, output]`."""

    def __init__(self, recipe: Recipe, x: Array, y: Array, seeds: Sequence[int]) -> None:
        self.recipe, self._rngs = recipe, [np.random.RandomState(seed) for seed in seeds]
        self._rows = np.concatenate([x, np.ones((*x.shape[:2], 1)), y], axis=2)
        self.parameters, self._gradient, self._mean, self._square = np.zeros((4, len(x), recipe.parameters))
        self._layers, self._gradients = recipe.layers(self.parameters), recipe.layers(self._gradient)
        self._decay, self._steps = np.full(recipe.parameters, float(recipe.alpha)), 0
        for layer in recipe.layers(self._decay):
            layer[:, -1] = 0
        for each, rng in enumerate(self._rngs):
            for layer, (inputs, units) in zip(self._layers, pairwise(recipe.sizes), strict=True):
                bound = np.sqrt(recipe.activation.spread / (inputs + units))
                layer[each] = rng.uniform(-bound, bound, (inputs + 1, units)).T
        # The hidden layers' values `[network, unit, row]`, for a whole batch of rows and for a last, shorter one.
        self._hidden = {
            rows: [np.ones((len(x), units + 1, rows)) for units in recipe.sizes[1:-1]]
            for rows in {min(recipe.batch_size, x.shape[1]), x.shape[1] % recipe.batch_size}
        }

    def epochs(self) -> Iterator[Array]:
        """Make one pass over the rows after another, and give each network's mean loss during it."""
        (networks, n, cells), size, inputs = self._rows.shape, self.recipe.batch_size, self.recipe.sizes[0] + 1
        order, rows = np.arange(networks * n).reshape(networks, n), self._rows
        errors = np.empty((networks, self.recipe.sizes[-1], n))
        while True:
            if n > size:
                for rng, own in zip(self._rngs, order, strict=True):
                    rng.shuffle(own)
                rows = self._rows.reshape(-1, cells).take(order, axis=0)
            penalties = np.zeros(networks)
            for start in range(0, n, size):
                batch = rows[:, start : start + size].mT
                self._backpropagate(batch[:, :inputs], batch[:, inputs:], errors[..., start : start + size])
                penalties += self._step(batch.shape[2])
            yield (self._total_loss(errors) + penalties / 2) / n

    def _backpropagate(self, x: Array, y: Array, errors: Array) -> None:
        """Write the outputs' `errors`, and the gradient of the loss summed over these rows."""
        activation, values = self.recipe.activation, [x, *self._hidden[x.shape[2]]]
        for layer, below, above in zip(self._layers, values, values[1:], strict=False):
            activation.apply(np.matmul(layer, below, out=above[:, :-1]))
        outputs = self._layers[-1] @ values[-1]
        if self.recipe.classifies:
            outputs = expit(outputs) if outputs.shape[1] == 1 else softmax(outputs.mT).mT
        blame = np.subtract(outputs, y, out=errors)
        for index in reversed(range(len(values))):
            np.matmul(blame, values[index].mT, out=self._gradients[index])
            if index:
                weights = self._layers[index][..., :-1].mT
                blame = weights * blame if blame.shape[1] == 1 else weights @ blame
                blame *= activation.slope(values[index][:, :-1])

    def _step(self, rows: int) -> Array:
        """Move by Adam's rule, and give alpha times the sum of the squared weights before the move."""
        gradient, pull = self._gradient, self._decay * self.parameters
        penalty = np.vecdot(pull, self.parameters)
        gradient += pull
        self._steps += 1
        self._mean *= _MOMENTUM
        self._mean += np.multiply(gradient, (1 - _MOMENTUM) / rows, out=pull)
        self._square *= _SQUARES
        self._square += np.multiply(np.square(gradient, out=pull), (1 - _SQUARES) / rows**2, out=pull)
        rate = self.recipe.learning_rate * (1 - _SQUARES**self._steps) ** 0.5 / (1 - _MOMENTUM**self._steps)
        np.add(np.sqrt(self._square, out=pull), _EPSILON, out=pull)
        self.parameters -= np.multiply(np.divide(self._mean, pull, out=pull), rate, out=pull)
        return penalty

    def _total_loss(self, errors: Array) -> Array:
        if not self.recipe.classifies:
            return np.vecdot(errors[:, 0], errors[:, 0]) / 2
        # The largest error is what the row's own class lacks of probability 1.
        return -np.log(np.maximum(1 - abs(errors).max(1), np.finfo(float).eps)).sum(1)
