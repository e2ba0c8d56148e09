"""A rule's decimal equals the float32 that stands for it."""

import operator

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from aml_learn import AMLRegressor

OPERATORS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
OPERATORS |= {"is": operator.eq, "is not": operator.ne}
VALUES = np.tile([0, 0, 0.1, 0.4, 0.7, 0.9], 2)[:, None]


def fit_rule(X, relation, decimal):
    """Fit a regressor that predicts 1 exactly where the clause holds. No row violates its rule."""
    holds = OPERATORS[relation](VALUES[:, 0], decimal)
    rule = f"if x0 {relation} {decimal} then y is 1"
    return AMLRegressor(preset="fast", knowledge=[rule]).fit(X, np.where(holds, 1, 5)), holds


@pytest.mark.parametrize("decimal", [0.1, 0.7], ids=["rounded up", "rounded down"])
@pytest.mark.parametrize("relation", OPERATORS)
def test_float32_value_equals_its_decimal(relation, decimal):
    X = VALUES.astype(np.float32)
    model, holds = fit_rule(X, relation, decimal)
    assert model.violations(X, np.full(len(X), 5)) == {
        model.knowledge[0]: np.flatnonzero(holds).tolist()
    }
    assert np.array_equal(model.predict(X), model.predict(VALUES))


@pytest.mark.parametrize("convert", [pd.DataFrame, sparse.csr_array, np.ndarray.tolist])
def test_any_container_is_read_alike_and_left_unchanged(convert):
    X = convert(VALUES.astype(np.float32).astype(np.float64))
    X = X.set_axis(["x0"], axis=1) if isinstance(X, pd.DataFrame) else X
    model, holds = fit_rule(X, ">", 0.1)
    assert np.array_equal(model.predict(X) == 1, holds)
    assert sparse.csr_array(X)[2, 0] == float(np.float32(0.1))


def test_other_float64_values_are_compared_exactly():
    model, _ = fit_rule(VALUES, ">", 0.1)
    assert (model.predict([[0.1], [np.nextafter(0.1, 1)]]) == 1).tolist() == [False, True]
