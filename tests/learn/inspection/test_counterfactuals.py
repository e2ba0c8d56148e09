"""Counterfactuals are allowed, confirmed by `predict`, and for a short model minimal."""

import itertools
import pickle
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest

from aml_learn import AMLClassifier, AMLRegressor, load
from tests.helpers.loans import (
    HOME_COLUMN,
    TASK_KINDS,
    fit_loan_model,
    make_incomplete_loans,
    make_loans,
)
from tests.helpers.model_files import read_members, write_members
from tests.helpers.paths import DATA_DIRECTORY

pytestmark = pytest.mark.filterwarnings("ignore::aml_learn.UnseenWarning")

LOANS, SCORES = make_loans(400, seed=0)
FIRST_DAY = datetime(2020, 1, 1)
GRIDS = {
    "count": list(range(13)),
    "rate": [tenths / 10 for tenths in range(16)],
    "home": ["own", "rent", "shared"],
    "car": [False, True],
    "day": [FIRST_DAY + timedelta(days) for days in range(22)],
}
"""Every value of each column of `make_small_table`."""
KNOWLEDGE = {
    "binary": ["if count < 3 and home is rent then no", "if rate > 1.2 and count >= 9 then yes"],
    "multiclass": ["if count < 3 then not yes", "if rate > 1 and home is own then not never"],
    "regression": ["if count < 3 then <= -1000", "if rate > 1.2 and count >= 9 then >= 4000"],
}


def make_small_table(row_count, rng):
    """Return a table whose rows can be enumerated, and scores with two lines and a weekend."""
    X = pd.DataFrame(
        {
            name: pd.Series(grid).sample(row_count, replace=True, random_state=rng).to_numpy()
            for name, grid in GRIDS.items()
        }
    )
    scores = 0.4 * X["count"] + 2 * X.rate + 2 * (X.car & (X.home == "own")) - 4.5
    return X, scores + 2 * (X.day.dt.day_of_week > 4) + rng.normal(0, 0.3, row_count)


def draw_mutable(rng):
    """Return three random columns' arguments for `mutable`, and the values that those allow."""
    mutable, allowed = {}, {}
    for name in rng.choice(list(GRIDS), 3, replace=False).tolist():
        grid = GRIDS[name]
        low, high = sorted(rng.choice(len(grid), 2, replace=False).tolist())
        form = rng.choice(["any", "range", "set"])
        if form == "any":
            mutable[name], allowed[name] = None, grid
        elif form == "range" and name != "home":
            mutable[name], allowed[name] = (grid[low], grid[high]), grid[low : high + 1]
        else:
            mutable[name] = allowed[name] = {grid[low], grid[high]}
    return mutable, allowed


def reaches_target(estimator, X, target):
    predictions = estimator.predict(X)
    if not isinstance(target, tuple):
        return predictions == target
    return (predictions >= target[0]) & (predictions <= target[1])


def search_exhaustively(estimator, row, target, allowed):
    """Return the least distance among all allowed rows that reach `target`, or None."""
    own = row.iloc[0]
    combinations = itertools.product(*([own[name], *values] for name, values in allowed.items()))
    changed = pd.DataFrame(combinations, columns=list(allowed))
    rows = row.iloc[[0] * len(changed)].reset_index(drop=True).assign(**changed)
    distances = np.zeros(len(rows))
    for name in allowed:
        if pd.isna(own[name]):
            distances += rows[name].notna()
        elif name in ("home", "car"):
            distances += rows[name] != own[name]
        else:
            distances += abs(rows[name] - own[name]) / (GRIDS[name][-1] - GRIDS[name][0])
    is_reached = reaches_target(estimator, rows, target)
    return distances[is_reached].min() if is_reached.any() else None


def compare_with_exhaustive_search(task_kind, seed, query_count, **parameters):
    """Yield the returned and the least distance of random queries, having checked each change."""
    rng = np.random.default_rng(seed)
    X, scores = make_small_table(300, rng)
    knowledge = KNOWLEDGE[task_kind] if seed % 2 else None
    estimator = fit_loan_model(task_kind, X, scores, knowledge=knowledge, **parameters)
    for _ in range(query_count):
        rows, _ = make_small_table(3, rng)
        rows = rows.astype({"car": object}).mask(rng.random(rows.shape) < 0.15)
        mutable, allowed = draw_mutable(rng)
        if task_kind == "regression":
            low = rng.choice([-np.inf, 0, 1000, 3500])
            target = (low, -1000 if low < 0 else low + rng.choice([150, np.inf]))
        else:
            target = rng.choice(estimator.classes_)
        if task_kind == "binary":
            estimator.set_params(
                pos_label=rng.choice(["no", "yes"]), threshold=rng.choice([0.5, 0.1])
            )
        for index, changes in enumerate(estimator.find_counterfactuals(rows, target, mutable)):
            row = rows[index : index + 1]
            if changes is not None:
                assert all(value in allowed[name] for name, value in changes.items())
                assert reaches_target(estimator, row.assign(**changes), target).all()
            minimum = search_exhaustively(estimator, row, target, allowed)
            yield None if changes is None else changes.distance, minimum


@pytest.mark.filterwarnings("ignore::aml_learn.BrokenRuleWarning")
@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("task_kind", TASK_KINDS)
def test_short_model_agrees_with_exhaustive_search(task_kind, seed):
    pairs = list(
        compare_with_exhaustive_search(task_kind, seed, 8, preset="fast", max_conditions=14)
    )
    assert [distance for distance, _ in pairs] == pytest.approx([minimum for _, minimum in pairs])
    assert any(minimum is None for _, minimum in pairs) and any(minimum for _, minimum in pairs)


@pytest.mark.filterwarnings("ignore::aml_learn.BrokenRuleWarning")
@pytest.mark.parametrize("task_kind", TASK_KINDS)
def test_full_model_comes_close_to_exhaustive_search(task_kind):
    pairs = list(compare_with_exhaustive_search(task_kind, 1, 8, preset="fast"))
    ratios = [
        np.inf if distance is None else distance / minimum for distance, minimum in pairs if minimum
    ]
    assert min(ratios) >= 1 - 1e-9 and np.quantile(ratios, 0.75, method="lower") <= 1.1


@pytest.fixture(scope="module", params=[None, 12], ids=["full", "short"])
def model(request):
    return fit_loan_model("binary", LOANS, SCORES, preset="fast", max_conditions=request.param)


def test_values_have_the_types_of_their_columns(model):
    rows = make_incomplete_loans()[:12]
    results = model.find_counterfactuals(rows, "yes")
    types = {"age": int, "debt": int | float, "since": datetime, "car": bool}
    for index, changes in enumerate(results):
        assert model.predict(rows[index : index + 1].assign(**changes)) == ["yes"]
        assert all(isinstance(value, types.get(name, str)) for name, value in changes.items())
        assert changes.get("since", FIRST_DAY).time() == FIRST_DAY.time()
    assert results[0].original == dict.fromkeys(results[0])
    assert results[5] == model.find_counterfactuals(rows[5:6], "yes")[0]


def test_row_with_the_target_needs_no_change(model):
    (changes,) = model.find_counterfactuals(LOANS[model.predict(LOANS) == "yes"][:1], "yes")
    assert changes == {} and changes.distance == 0
    assert str(changes).startswith("The prediction is already yes (probability")


def test_result_prints_old_and_new_values(model):
    rows = LOANS[(model.predict(LOANS) == "no") & (LOANS.age < 30)]
    changes = next(filter(None, model.find_counterfactuals(rows[:20], "yes", ["age"])))
    assert str(changes).endswith(f"\n  age: {changes.original['age']} → {changes['age']}")
    assert changes.prediction == "yes" and changes.probability > 0.5
    assert str(pickle.loads(pickle.dumps(changes))) == str(changes)


@pytest.fixture(scope="module", params=[None, 4], ids=["full", "short"])
def line(request):
    """A regressor of 3 * size, where size is an integer from 0 to 199."""
    X = pd.DataFrame({"size": np.arange(200), "constant": 1})
    return AMLRegressor(preset="fast", max_conditions=request.param).fit(X, 3.0 * X["size"])


@pytest.mark.parametrize(
    ("target", "size_range", "expected"),
    [
        (">= 301", None, {"size": 101}),
        ("<31", None, {"size": 10}),
        ((449, 451), None, {"size": 150}),
        ((301, None), (120, None), {"size": 120}),
        (">= 301", (None, 100), None),
        (">= 700", None, None),
        (">= 700", (0, 10**9), {"size": 234}),
    ],
)
def test_regressor_follows_its_line_to_the_bound(line, target, size_range, expected):
    row = pd.DataFrame({"size": [50], "constant": 1})
    mutable = {"size": size_range, "constant": None}
    assert line.find_counterfactuals(row, target, mutable) == [expected]


@pytest.mark.parametrize("max_conditions", [None, 3])
def test_categories_keep_their_numeric_type(max_conditions):
    X = pd.DataFrame({"code": pd.Categorical([10, 20, 30] * 20)})
    estimator = AMLClassifier("fast", max_conditions=max_conditions).fit(X, X.code == 30)
    assert estimator.find_counterfactuals(X[:1], True) == [{"code": 30}]


def test_dates_keep_their_zone_or_their_date_type():
    days = pd.date_range("2020-01-01", periods=60, tz="UTC")
    knowledge = ["if day >= 2020-02-01 then True", "if day < 2020-02-01 then False"]
    X = pd.DataFrame({"day": days.tz_convert("Asia/Tokyo")})
    estimator = AMLClassifier("fast", knowledge=knowledge).fit(X, days.month > 1)
    assert estimator.find_counterfactuals(X[:1], True) == [
        {"day": datetime(2020, 2, 1, tzinfo=UTC)}
    ]
    row = pl.DataFrame({"day": [date(2020, 1, 1)]})
    assert estimator.find_counterfactuals(row, True) == [{"day": date(2020, 2, 1)}]


def test_date_with_a_trend_and_a_season_gets_the_nearest_day():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=500)})
    y = X.index / 50 + 3 * (X.day.dt.day_of_week > 4) + rng.normal(0, 0.1, 500)
    estimator = AMLRegressor(preset="fast", max_conditions=4).fit(X, y)
    assert estimator.linear_terms_ and "weekday" in estimator.describe()
    predictions = estimator.predict(X)
    for row, low in zip(rng.integers(500, size=12), rng.uniform(0, 12, 12), strict=True):
        (changes,) = estimator.find_counterfactuals(X[row : row + 1], (low, low + 0.3))
        allowed = np.flatnonzero((predictions >= low) & (predictions <= low + 0.3))
        assert changes.distance == pytest.approx(abs(allowed - row).min() / 499)


def test_rare_fraction_sets_the_precision():
    X = pd.DataFrame({"dose": np.zeros(1000), "row": np.arange(1000) % 600})
    X.loc[X.row == 599, "dose"] = 0.75
    estimator = AMLClassifier("fast", knowledge=["if dose > 0.5 then True"]).fit(X, X.row > 500)
    assert estimator.find_counterfactuals(X[:1], True, ["dose"]) == [{"dose": 0.51}]


def test_column_with_one_unround_value_can_be_filled():
    X = pd.DataFrame({"share": [np.nan, 1 / 3] * 30})
    estimator = AMLClassifier("fast").fit(X, X.share.notna())
    assert estimator.find_counterfactuals(X[:1], True) == [{"share": pytest.approx(1 / 3)}]


def test_value_survives_rounding_to_float32():
    X = (np.arange(200).reshape(-1, 1) % 10 / 10).astype(np.float32)
    knowledge = ["if x0 > 0.3 then False"]
    estimator = AMLClassifier("fast", knowledge=knowledge).fit(X, X[:, 0] < 0.25)
    estimator.set_params(threshold=1e-9)
    (changes,) = estimator.find_counterfactuals(X[9:10], True, [0])
    assert estimator.predict(np.array([[changes["x0"]]], np.float32)) == [True]


@pytest.mark.parametrize(
    ("mutable", "message"),
    [
        (["aeg"], "no column 'aeg'; the nearest is 'age'"),
        ("age", "mutable must be a list"),
        ({}, "no column is mutable"),
        ({"age": None, 0: None}, "'age' twice"),
        ({"age": (50, 40)}, "'age', from 50 to 40, is empty"),
        ({"age": (90, None)}, "'age', from 90 to 79, is empty"),
        ({"age": (40.2, 40.8)}, "no value as round as"),
        ({"age": (0, np.inf)}, "None as a bound"),
        ({"age": (1, 2, 3)}, "not a pair"),
        ({"age": [30, 60]}, "ambiguous"),
        ({"age": 30}, "a tuple .* or a set"),
        ({"age": ("young", "old")}, "needs a number, not 'young'"),
        ({"since": (1, 2)}, "needs a date"),
        ({HOME_COLUMN: []}, "allows no value"),
        ({HOME_COLUMN: ["boat"]}, "no category .* 'boat'"),
        ({"grade": {7}}, "no category .* '7'"),
    ],
)
def test_invalid_mutable_is_rejected(model, mutable, message):
    with pytest.raises(ValueError, match=message):
        model.find_counterfactuals(LOANS[:1], "yes", mutable)


@pytest.mark.parametrize("target", ["maybe", 1, None, ["yes"], (0, 1)])
def test_target_must_be_a_class(model, target):
    with pytest.raises(ValueError, match=r"not one of the classes \['no', 'yes'\]"):
        model.find_counterfactuals(LOANS[:1], target)


@pytest.mark.parametrize("target", [100, "yes", "= 5", (1, 2, 3), ("a", 1), (2, 1), (np.nan, 1)])
def test_regression_target_must_be_a_bound(line, target):
    with pytest.raises(ValueError, match=r"must be a bound|is empty"):
        line.find_counterfactuals([[1, 1]], target)


def test_text_is_not_mutable():
    X = pd.DataFrame({"notes": ["a late parcel", "a good parcel"] * 20, "size": range(40)})
    estimator = AMLClassifier("fast", column_types={"notes": "text"}).fit(X, X["size"] > 19)
    assert list(estimator.find_counterfactuals(X[:1], True)[0]) == ["size"]
    with pytest.raises(ValueError, match="'notes' cannot be mutable"):
        estimator.find_counterfactuals(X[:1], True, ["notes"])


@pytest.mark.parametrize(("name", "message"), [("short", "fit it again"), ("images", "a table")])
def test_released_and_image_models_are_rejected(name, message):
    with pytest.raises(ValueError, match=message):
        load(DATA_DIRECTORY / "format_2" / f"{name}.aml").find_counterfactuals(LOANS, "yes")


def test_precision_is_saved_and_validated(model, tmp_path):
    model.save(path := tmp_path / "model.aml")
    expected = model.find_counterfactuals(LOANS[:4], "yes")
    assert load(path).find_counterfactuals(LOANS[:4], "yes") == expected
    header, arrays = read_members(path)
    write_members(path, header, arrays | {"precision": 0 * arrays["precision"]})
    with pytest.raises(ValueError, match="precision has the value 0"):
        load(path)
