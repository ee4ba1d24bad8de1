"""Bounds on the size of a request."""

from pydantic import BaseModel, ConfigDict, Field


class WorkLimits(BaseModel):
    """What one run may ask for."""

    model_config = ConfigDict(frozen=True)

    max_formula_length: int = Field(10_000, gt=0, description="Characters in one formula.")
    max_n: int = Field(5_000_000, gt=0, description="Rows in one training sample.")
    max_features: int = Field(2_000, gt=0, description="Features, counting each level of a category.")
    max_cells: int = Field(100_000_000, gt=0, description="Rows times features in one training sample.")
    max_replicates: int = Field(1_000_000, gt=0, description="Replicates in one run.")
    max_sweep_length: int = Field(2_000, gt=0, description="Values in one sweep.")
    max_reported_points: int = Field(100_000, gt=0, description="Points under `at`, times the sweep's values.")
    max_sample_cells: int = Field(2_000_000, gt=0, description="Rows times columns in one answer from `/v1/samples`.")
    max_work_seconds: float = Field(3_600, gt=0, description="Estimated processor seconds of one run.")
