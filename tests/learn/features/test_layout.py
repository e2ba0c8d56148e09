"""The blocks of a feature layout, and the values that it reads from a table."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

from aml_learn.features import FeatureBlock, FeatureLayout, Projections
from aml_learn.preprocessing import INFREQUENT, MISSING, UNSEEN, EncodedTable

TABLE = EncodedTable(
    numeric=np.array([[1.0, 2], [np.nan, 4], [5, 60]]),
    codes=np.int32([[1, MISSING], [UNSEEN, 0], [INFREQUENT, 2]]),
    category_counts=(2, 3),
    sparse_features=csr_array([[0, 7.0], [8, 0], [0, np.nan]]),
)
PROJECTIONS = Projections(
    columns=np.int32([[0, 1]]),
    weights=np.array([[1.0, -1]]),
    lower=np.zeros(2),
    upper=np.full(2, 10.0),
    center=np.ones(2),
)
LAYOUT = replace(FeatureLayout.from_table(TABLE), projections=PROJECTIONS)


def test_each_feature_of_a_table_is_located_in_its_block():
    assert (LAYOUT.dense_feature_count, LAYOUT.base_feature_count) == (4, 6)
    assert list(map(LAYOUT.locate_feature, range(LAYOUT.feature_count))) == [
        (FeatureBlock.NUMERIC, 0),
        (FeatureBlock.NUMERIC, 1),
        (FeatureBlock.CATEGORICAL, 0),
        (FeatureBlock.CATEGORICAL, 1),
        (FeatureBlock.SPARSE, 0),
        (FeatureBlock.SPARSE, 1),
        (FeatureBlock.PROJECTION, 0),
    ]
    with pytest.raises(IndexError, match="from 0 to 6, not 7"):
        LAYOUT.locate_feature(7)


def test_the_features_of_images_without_an_extractor_are_their_pixels():
    images = np.arange(24).reshape(2, 2, 3, 2)
    layout = FeatureLayout.from_image_shape(images.shape[1:])
    assert layout.locate_feature(11) == (FeatureBlock.PIXEL, 11)
    values = layout.compute_values(layout.to_table(images), np.int32([0, 11]))
    assert values.tolist() == [[0, 12], [11, 23]]


def test_any_subset_of_features_has_the_same_values():
    expected = np.array(
        [
            [1, np.nan, 5],
            [2, 4, 60],
            [1, np.nan, INFREQUENT],
            [np.nan, 0, 2],
            [0, 8, 0],
            [7, 0, np.nan],
            [-1, -3, -5],
        ]
    )
    for is_selected in itertools.product([False, True], repeat=len(expected)):
        features = np.flatnonzero(is_selected).astype(np.int32)
        assert_array_equal(LAYOUT.compute_values(TABLE, features), expected[features])
