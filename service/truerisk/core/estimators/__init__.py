"""Estimators. A new one is a class and an entry in this union."""

from typing import Annotated

from pydantic import Field

from truerisk.core.estimators.clusters import Hierarchical, KMeans
from truerisk.core.estimators.components import FactorAnalysis, Pca
from truerisk.core.estimators.constant import Constant
from truerisk.core.estimators.fixed import Bayes, FormulaEstimator
from truerisk.core.estimators.gam import Gam
from truerisk.core.estimators.gaussian import Lda, NaiveBayes, Qda
from truerisk.core.estimators.interpolator import Interpolator
from truerisk.core.estimators.knn import Knn
from truerisk.core.estimators.lasso import Lasso
from truerisk.core.estimators.linear import Linear
from truerisk.core.estimators.logistic import Logistic
from truerisk.core.estimators.network import NeuralNetwork
from truerisk.core.estimators.polynomial import Polynomial
from truerisk.core.estimators.ridge import Ridge
from truerisk.core.estimators.smoothing_spline import SmoothingSpline
from truerisk.core.estimators.svm import KernelSvm, LinearSvm
from truerisk.core.estimators.thin_plate import ThinPlateSpline
from truerisk.core.estimators.trees.ensembles import Bagging, Boosting, RandomForest
from truerisk.core.estimators.trees.single import Tree

AnyEstimator = Annotated[
    FormulaEstimator
    | Bayes
    | Constant
    | Linear
    | Polynomial
    | Knn
    | Interpolator
    | Ridge
    | Lasso
    | Logistic
    | Lda
    | Qda
    | NaiveBayes
    | SmoothingSpline
    | ThinPlateSpline
    | Gam
    | Tree
    | Bagging
    | RandomForest
    | Boosting
    | LinearSvm
    | KernelSvm
    | NeuralNetwork
    | KMeans
    | Hierarchical
    | Pca
    | FactorAnalysis,
    Field(discriminator="kind"),
]
