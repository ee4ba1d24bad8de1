"""Estimators. A new one is a class and an entry in this union."""

from typing import Annotated

from pydantic import Field

from truerisk.core.estimators.constant import Constant
from truerisk.core.estimators.fixed import Bayes, FormulaEstimator
from truerisk.core.estimators.interpolator import Interpolator
from truerisk.core.estimators.knn import Knn
from truerisk.core.estimators.linear import Linear
from truerisk.core.estimators.polynomial import Polynomial

AnyEstimator = Annotated[
    FormulaEstimator | Bayes | Constant | Linear | Polynomial | Knn | Interpolator,
    Field(discriminator="kind"),
]
