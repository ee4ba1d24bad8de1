"""Populations: joint distributions whose truth is known."""

from typing import Annotated

from pydantic import Field

from truerisk.core.populations.classification import ClassificationPopulation
from truerisk.core.populations.mixture import MixturePopulation
from truerisk.core.populations.regression import RegressionPopulation
from truerisk.core.populations.table import TablePopulation
from truerisk.core.populations.threshold import ThresholdPopulation

Population = Annotated[
    RegressionPopulation | ClassificationPopulation | MixturePopulation | TablePopulation | ThresholdPopulation,
    Field(discriminator="kind"),
]
