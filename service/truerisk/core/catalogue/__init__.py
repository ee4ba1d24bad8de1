"""What the service comes with: named populations and estimators, and example requests."""

from typing import Any

from pydantic import BaseModel, Field


class Example(BaseModel):
    """A question that a course asks, with the request that answers it."""

    name: str = Field(description="The example's name.")
    description: str = Field(description="The question, and what to look for in the answer.")
    request: dict[str, Any] = Field(description="A body for `POST /v1/runs`.")


POPULATIONS: dict[str, dict[str, Any]] = {
    "noisy-sine": {
        "kind": "regression",
        "features": [{"name": "x", "distribution": "uniform"}],
        "mean": "sin(2*pi*x)",
        "noise": {"sd": 0.3},
    }
}
ESTIMATORS: dict[str, dict[str, Any]] = {"least-squares": {"kind": "linear"}}
EXAMPLES = {
    "u-shaped-risk": Example(
        name="u-shaped-risk",
        description="How do training risk and true risk change as a polynomial gets more flexible?",
        request={
            "analysis": "bias_variance",
            "population": "noisy-sine",
            "estimator": {"kind": "polynomial"},
            "sample": {"n": 100},
            "sweep": {"parameter": "degree", "values": list(range(9))},
        },
    )
}
