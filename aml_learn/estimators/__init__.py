"""The scikit-learn estimators. Each method checks its arguments and delegates to a lower layer."""

from aml_learn.estimators.classifier import AMLClassifier
from aml_learn.estimators.loading import load
from aml_learn.estimators.readout import AtomReadout
from aml_learn.estimators.regressor import AMLRegressor
from aml_learn.estimators.transformer import AtomTransformer

__all__ = ["AMLClassifier", "AMLRegressor", "AtomReadout", "AtomTransformer", "load"]
