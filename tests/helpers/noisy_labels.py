"""A binary problem with 30% random labels, on which overconfidence raises the log loss."""

from sklearn.datasets import make_classification
from sklearn.metrics import log_loss

from aml_learn import AMLClassifier

_X, _Y = make_classification(2400, 12, n_informative=5, flip_y=0.3, random_state=0)
X_TRAIN, Y_TRAIN, X_TEST, Y_TEST = _X[:400], _Y[:400], _X[400:], _Y[400:]


def compute_test_loss(X, y, preset="default"):
    """Return the log loss on the test rows of a classifier that is fitted to X and y."""
    return log_loss(Y_TEST, AMLClassifier(preset).fit(X, y).predict_proba(X_TEST))
