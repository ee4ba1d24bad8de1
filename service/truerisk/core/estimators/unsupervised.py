"""What the estimators that need no response share."""

from typing import ClassVar, Self

from truerisk.core.estimators.base import Estimator, Fit, Shape
from truerisk.core.table import Array


class Structure(Fit):
    """Clusters or components of one sample. Its one output is a point's squared distance from its stand-in."""

    # The mean of that distance over the training rows, `[sweep value]`.
    distortion: Array


class UnsupervisedEstimator(Estimator):
    """Its `fit` gives a `Structure`, and its `fit_degree` is the degree of the squared distance."""

    supervised: ClassVar[bool] = False

    def vectors(self, shape: Shape) -> int:
        """How many centres or components it finds."""
        raise NotImplementedError

    def attempts(self, most: int) -> list[Self]:
        """Its work as up to so many estimators with seeds of their own, of whose fits the least distorted counts."""
        return [self]
