"""What the service comes with: named populations and estimators, and example requests. All of it is plain JSON."""

from truerisk.core.catalogue import classification, inference, interpolation, regression, unsupervised
from truerisk.core.catalogue.estimators import ESTIMATORS
from truerisk.core.catalogue.example import Example
from truerisk.core.catalogue.populations import POPULATIONS

__all__ = ["ESTIMATORS", "EXAMPLES", "POPULATIONS", "Example"]

_TOPICS = (regression, classification, interpolation, inference, unsupervised)
EXAMPLES = {example.name: example for topic in _TOPICS for example in topic.EXAMPLES}
