"""Terms of a decomposition that need the main prediction, and so every replicate's scores at the same points."""

from collections.abc import Callable

import numpy as np

from truerisk.core.estimate import Measure, small_sample_factor
from truerisk.core.integration import GROUPS
from truerisk.core.losses import TIE, Loss, largest
from truerisk.core.table import Array

Terms = dict[str, Array]


def _hadamard() -> Array:
    """Paley's matrix of order 20. The first row is all 1, and each other row splits the groups into halves."""
    prime = GROUPS - 1
    squares = np.isin(np.arange(prime), np.arange(1, prime) ** 2 % prime)
    core = np.where(squares[(np.arange(prime) - np.arange(prime)[:, None]) % prime], 1.0, -1.0)
    return np.pad(core, [(1, 0), (1, 0)], constant_values=1)


_HALVES = _hadamard()


def bias_name(loss: Loss) -> str:
    return "bias_squared" if loss.quadratic else "bias_effect"


def variance_name(loss: Loss) -> str:
    return "variance" if loss.quadratic else "variance_effect"


def corrected_bias(of_mean: Array, mean_excess: Array, count: Array | int) -> Array:
    """Squared bias without the variance / count that the excess `of_mean` of `count` fits holds. It can be negative."""
    return of_mean - (mean_excess - of_mean) / (count - 1)


def terms_of(loss: Loss, scores: Array, mean: Array) -> Terms:
    """Each `[point, sweep value]`, from the fits' mean scores `[point, sweep value, output]` and the truth."""
    main, mean = loss.main(scores), mean[:, None]
    terms = {bias_name(loss): loss.excess(main, mean)}
    if loss.name == "squared":
        terms["bias"] = (main - mean)[..., 0]
    if loss.name == "zero_one":
        terms["bias_rate"] = np.einsum("pvc,pvc->pv", main, 1.0 * (mean < largest(mean)[..., None] - TIE))
        terms["variance_rate"] = 1 - np.einsum("pvc,pvc->pv", main, scores)
    return terms


def by_half_samples(scores: Measure, terms: Callable[[Array], Terms], loss: Loss) -> dict[str, Measure]:
    """Functions of the mean scores, with errors from how they change over balanced halves of the groups.

    A majority vote is not smooth, so leaving out one group at a time would misjudge its error. Where the main
    prediction is smooth, the halves also show how much the finite number of replicates adds to its excess risk.
    """
    count = len(scores.groups)
    whole = terms(scores.value)
    if count < 2:
        return {name: Measure.known(value, "monte_carlo", np.nan) for name, value in whole.items()}
    signs, scale = _HALVES[:, :count], np.sqrt(count / (count - 1))
    steps = np.nan_to_num(scores.deviations, nan=0, posinf=0, neginf=0).reshape(count, -1)
    shifts = (scale * signs[1:] @ steps).reshape(-1, *scores.value.shape)
    halves = [whole, *(terms(scores.value + shift) for shift in shifts)]
    found = {}
    for name, value in whole.items():
        changes = np.array([half[name] for half in halves]) - value
        linear = np.tensordot(signs.T, changes, 1) / GROUPS
        linear -= linear.mean(0)
        rest = np.sqrt(np.maximum(np.square(changes).mean(0) - np.square(linear).sum(0), 0))
        if name == bias_name(loss) and not loss.bounded:
            value = np.maximum(value - changes.mean(0), 0)
        shares = scores.shares.reshape(-1, *[1] * value.ndim)
        groups = value + np.nan_to_num(linear) / scale / shares
        found[name] = Measure(groups, "monte_carlo", scores.weights, rest * small_sample_factor(count)).moved_to(value)
    return found
