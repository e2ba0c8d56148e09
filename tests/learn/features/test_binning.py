"""Thresholds on numeric features, and the chains that they define."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aml_learn.features.binning import (
    build_threshold_chains,
    find_quantile_thresholds,
    find_smooth_thresholds,
)


@given(st.lists(st.floats(), min_size=1, max_size=60), st.booleans())
def test_levels_follow_the_order_of_any_floats(values, is_supervised):
    values = np.sort(np.array([values], float))
    labels = np.arange(values.size, dtype=np.int32) % 2 if is_supervised else None
    thresholds, _ = find_smooth_thresholds(values, 16, labels)
    threshold_count, is_observed = int((thresholds < np.inf).sum()), ~np.isnan(values[0])
    evaluator = build_threshold_chains(np.array([0]), thresholds).make_clause_evaluator(1)
    levels = evaluator.compute_levels(values, np.int32([threshold_count] * 2)).astype(int)
    assert not levels[~is_observed].any()
    assert (np.diff(levels[is_observed, 0]) >= 0).all()
    assert (levels[is_observed].sum(axis=1) == threshold_count).all()
    distinct_count = len(np.unique(values[0, is_observed]))
    if 1 < distinct_count <= 9:
        assert len(np.unique(levels[is_observed, 0])) == distinct_count


def test_a_frequent_value_wastes_no_levels():
    values = np.array([[0] * 900 + list(range(1, 101))])
    assert np.isfinite(find_quantile_thresholds(values, 8)).sum() == 7


def test_labels_add_a_threshold_at_the_class_boundary():
    values = np.arange(1000.0)[None]
    thresholds, _ = find_smooth_thresholds(values, 16, (values[0] > 417).astype(np.int32))
    assert 417.5 in thresholds
    assert 417.5 not in find_quantile_thresholds(values, 16)
