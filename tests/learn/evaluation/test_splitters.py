"""The cross-validation splitters."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import GridSearchCV, cross_validate

from aml_learn.evaluation import DuplicateAwareKFold, PurgedTimeSeriesSplit
from aml_learn.evaluation.time_blocks import assign_time_blocks

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 4))
Y = RNG.normal(size=60)


def list_splits(splitter, *arguments):
    return [(train.tolist(), test.tolist()) for train, test in splitter.split(*arguments)]


@pytest.mark.parametrize("seed", range(5))
def test_time_blocks_are_ordered_and_not_empty(seed):
    times = np.sort(np.random.default_rng(seed).zipf(1.8, 60)) * (-1) ** seed
    blocks = assign_time_blocks(times, 4)
    for block in range(3):
        assert times[blocks == block].max() < times[blocks == block + 1].min()


def test_every_row_is_tested_once_and_folds_are_stratified():
    labels = np.repeat(["a", "b", "c"], [30, 20, 10])
    splits = list_splits(DuplicateAwareKFold(5), X, labels)
    assert sorted(row for _, test in splits for row in test) == list(range(60))
    for train, test in splits:
        assert sorted(train + test) == list(range(60))
        assert np.unique(labels[test], return_counts=True)[1].tolist() == [6, 4, 2]


def test_the_seed_determines_the_folds():
    first, repeated, other = (
        list_splits(DuplicateAwareKFold(random_state=seed), X, Y > 0) for seed in (1, 1, 2)
    )
    assert first == repeated != other


@pytest.mark.parametrize("splitter", [DuplicateAwareKFold(3), PurgedTimeSeriesSplit(3)])
@pytest.mark.parametrize("relation", ["duplicates", "near duplicates", "groups", "images"])
def test_related_rows_are_never_on_both_sides(splitter, relation):
    rng = np.random.default_rng(0)
    sources = rng.permutation(np.repeat(np.arange(60), 2))
    noise = {"near duplicates": 0.003, "groups": 1}.get(relation, 0)
    rows = X[sources] + noise * rng.normal(size=(120, 4))
    if relation == "images":
        rows = rows.reshape(120, 2, 2)
    splits = list_splits(splitter, rows, Y[sources], sources if relation == "groups" else None)
    assert len(splits) == 3
    assert all(set(sources[train]).isdisjoint(sources[test]) for train, test in splits)


def test_two_groups_make_two_folds():
    splits = list_splits(DuplicateAwareKFold(2), X, None, np.arange(60) // 30)
    assert sorted(test for _, test in splits) == [list(range(30)), list(range(30, 60))]


@pytest.mark.parametrize(
    "convert_days",
    [
        list,
        lambda days: days.astype("M8[D]"),
        lambda days: days.astype("M8[D]").tolist(),
        lambda days: pd.Series(pd.to_datetime(days, unit="D", utc=True)),
        lambda days: pl.Series(days.astype("m8[D]").astype("m8[us]")),
    ],
)
def test_times_of_any_type_give_the_same_splits(convert_days):
    days = np.random.default_rng(0).permutation(60) // 2
    expected = [
        (np.flatnonzero(days < start).tolist(), np.flatnonzero(days // 10 == start // 10).tolist())
        for start in (10, 20)
    ]
    assert list_splits(PurgedTimeSeriesSplit(2, times=convert_days(days)), X) == expected


def test_a_grid_search_accepts_a_skipped_time_block():
    groups = np.concatenate([np.arange(20), np.arange(40)])
    splitter = PurgedTimeSeriesSplit(2)
    search = GridSearchCV(DummyRegressor(), {"strategy": ["mean", "median"]}, cv=splitter)
    assert (search.fit(X, Y, groups=groups).n_splits_, splitter.get_n_splits()) == (1, 2)


def test_groups_are_routed_as_metadata():
    groups = np.arange(60) // 20
    with sklearn.config_context(enable_metadata_routing=True):
        results = cross_validate(
            DummyRegressor(),
            X,
            Y,
            cv=DuplicateAwareKFold(3),
            params={"groups": groups},
            return_indices=True,
        )
    assert [len(set(groups[test])) for test in results["indices"]["test"]] == [1, 1, 1]


@pytest.mark.parametrize(
    ("splitter", "groups", "message"),
    [
        (DuplicateAwareKFold(4), np.arange(60) % 3, "n_splits=4 is more than the 3 independent"),
        (DuplicateAwareKFold(), [0, 1], "groups has the shape"),
        (PurgedTimeSeriesSplit(3, times=np.arange(60) % 3), None, "needs 4 distinct times"),
        (PurgedTimeSeriesSplit(), np.arange(60) % 3, "none is left to train on"),
        (PurgedTimeSeriesSplit(times=range(59)), None, r"times has the shape \(59,\)"),
        (PurgedTimeSeriesSplit(times=[*range(59), None]), None, "row 59"),
        (PurgedTimeSeriesSplit(times=[*range(59), np.nan]), None, "row 59"),
        (PurgedTimeSeriesSplit(times=np.array([*range(59), "NaT"], "M8[ns]")), None, "row 59"),
        (PurgedTimeSeriesSplit(times=["1/2/2024"] * 60), None, "has '1/2/2024'"),
    ],
)
def test_invalid_input_is_rejected(splitter, groups, message):
    with pytest.raises(ValueError, match=message):
        list_splits(splitter, X, Y, groups)


@pytest.mark.parametrize("splitter_class", [DuplicateAwareKFold, PurgedTimeSeriesSplit])
def test_fewer_than_two_splits_are_rejected(splitter_class):
    with pytest.raises(ValueError, match="n_splits"):
        splitter_class(1)
