"""Feature importances: the variance of each column's contribution over background rows."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from aml_learn.arrays import Floats, Indices
from aml_learn.inspection.background import sample_background
from aml_learn.inspection.feature_map import FeatureToColumnMap
from aml_learn.inspection.shapley import ShapleyExplainer
from aml_learn.model import Model


class ContributionVariances(NamedTuple):
    """The variance of each input feature's Shapley values, up to a common factor."""

    features: Indices
    variances: Floats


_variance_cache = WeakKeyDictionary[Model, ContributionVariances]()


def compute_importances(model: Model) -> Floats:
    """Return each column's or pixel's fraction of the variance of the contributions."""
    features, variances = compute_contribution_variances(model)
    by_column = FeatureToColumnMap(model, features).sum_by_column(variances)
    return by_column / (by_column.sum() or 1)


def compute_contribution_variances(model: Model) -> ContributionVariances:
    """Return the variances over the background rows. The caller must not modify them.

    They are cached, since every explanation of an incomplete row and every rule ranking needs them.
    """
    if model not in _variance_cache:
        explainer = ShapleyExplainer(model)
        shapley_values = explainer.explain_values(*sample_background(explainer))
        shapley_values /= np.abs(shapley_values).max(initial=0) or 1  # The squares could overflow.
        variances = shapley_values.var(axis=2).sum(axis=1)
        _variance_cache[model] = ContributionVariances(explainer.input_features, variances)
    return _variance_cache[model]
