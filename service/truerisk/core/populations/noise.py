"""The law of a regression's noise."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy import special

from truerisk.core.definition import Definition, number
from truerisk.core.errors import Refusal
from truerisk.core.formula import Formula
from truerisk.core.table import Array


class Noise(Definition):
    """Noise with mean 0, added to the mean."""

    sd: Formula = Field(description="The standard deviation, whatever the distribution: a number or a formula.")
    distribution: Literal["normal", "laplace", "uniform", "student_t"] = Field(
        "normal", description="The shape of the noise."
    )
    df: Annotated[float, *number(gt=2)] | None = Field(None, description="Degrees of freedom of `student_t`.")

    @model_validator(mode="after")
    def _df_goes_with_student_t(self) -> Self:
        if (self.df is None) == (self.distribution == "student_t"):
            raise Refusal("/df", "df (above 2) is needed for student_t noise, and for no other")
        return self

    def quantile(self, u: Array) -> Array:
        """Quantiles of the law scaled to standard deviation 1."""
        if self.df is not None:
            return special.stdtrit(self.df, u) * math.sqrt(1 - 2 / self.df)
        if self.distribution == "laplace":
            return np.sign(0.5 - u) * np.log(2 * np.minimum(u, 1 - u)) / math.sqrt(2)
        return (2 * u - 1) * math.sqrt(3) if self.distribution == "uniform" else special.ndtri(u)

    def cdf(self, z: Array) -> Array:
        """The distribution function of the law scaled to standard deviation 1, which is symmetric about 0."""
        if self.df is not None:
            return special.stdtr(self.df, z / math.sqrt(1 - 2 / self.df))
        if self.distribution == "laplace":
            tail = np.exp(-math.sqrt(2) * abs(z)) / 2
            return np.where(z < 0, tail, 1 - tail)
        return np.clip(0.5 + z / math.sqrt(12), 0, 1) if self.distribution == "uniform" else special.ndtr(z)
