"""What the service comes with: named populations and estimators, and example requests. All of it is plain JSON."""

from truerisk.core.catalogue import classification, interpolation, regression
from truerisk.core.catalogue.estimators import ESTIMATORS
from truerisk.core.catalogue.example import Example
from truerisk.core.catalogue.populations import POPULATIONS

__all__ = ["ESTIMATORS", "EXAMPLES", "POPULATIONS", "Example"]

EXAMPLES = {
    example.name: example for topic in (regression, classification, interpolation) for example in topic.EXAMPLES
}
