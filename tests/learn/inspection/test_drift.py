"""Drift detection finds planted changes, and seldom flags rows from the training population."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats

from aml_learn import AMLClassifier, AMLRegressor, load
from tests.helpers.loans import HOME_COLUMN, TASK_KINDS, fit_loan_model, make_loans
from tests.helpers.model_files import read_members, write_members
from tests.helpers.paths import DATA_DIRECTORY

X, SCORES = make_loans(400, seed=0)
POPULATION, _ = make_loans(20_000, seed=1)
NEW = POPULATION[:50]


@pytest.fixture(scope="module")
def model():
    return fit_loan_model("binary", X, SCORES, preset="fast")


def fit_fast(X, **arguments):
    y = np.arange(X.shape[0]) % 2
    return AMLClassifier("fast").fit(X, y, **arguments)


def test_false_alarms_are_rare_for_small_and_large_batches():
    flags = []
    for seed in range(21):
        estimator = fit_loan_model(TASK_KINDS[seed % 3], *make_loans(150, seed + 2), preset="fast")
        for size in (1, 20, 200, 5000):
            flags.append(
                estimator.detect_drift(POPULATION.sample(size, random_state=seed)).has_drift
            )
    assert np.mean(flags) <= 0.05


@pytest.mark.parametrize(
    ("column", "values", "kind", "event"),
    [
        ("debt", NEW.debt * 100, "distribution", "debt > "),
        ("age", NEW.age - 100, "distribution", "age "),
        ("age", NEW.age.where(NEW.car), "missing", "age is missing"),
        ("debt", np.nan, "missing", "debt is missing"),
        ("car", True, "distribution", "car is True"),
        ("grade", "high", "distribution", "grade > 'mid'"),
        ("grade", "top", "missing", "grade is missing or unseen"),
        ("since", pd.Timestamp("1970"), "distribution", "since < 2015-01"),
        (HOME_COLUMN, "rent", "distribution", "is 'rent'"),
        (HOME_COLUMN, "boat", "unseen", "is unseen"),
    ],
)
def test_one_changed_column_is_detected_in_50_rows(model, column, values, kind, event):
    report = model.detect_drift(NEW.assign(**{column: values}))
    assert report.drifted_columns == [column]
    assert report.findings[0].kind == kind and event in report.findings[0].event
    assert str(report.findings[0]) in str(report)


def test_p_value_is_fishers_with_a_bonferroni_correction():
    table = pd.DataFrame({"id": np.arange(200) ** 0.5, "flag": np.arange(200) < 60})
    new = table[::5].assign(flag=np.arange(40) < 30)
    (finding,) = fit_fast(table).detect_drift(new).findings
    expected = stats.fisher_exact([[30, 10], [60, 140]], alternative="greater").pvalue
    sides, families, events = 2, 3, 4
    assert (finding.fraction, finding.training_fraction) == (0.75, pytest.approx(0.3))
    assert finding.p_value == pytest.approx(expected * sides * families * events)
    assert not fit_fast(table).detect_drift(new, alpha=finding.p_value / 2).has_drift


def test_later_dates_are_noted_but_are_not_drift(model):
    report = model.detect_drift(NEW.assign(since=pd.Timestamp("2030")))
    assert report.later_date_columns == ["since"] and report.drifted_columns == []


def test_one_unseen_value_is_reported_but_is_not_drift(model):
    report = model.detect_drift(NEW.assign(**{HOME_COLUMN: ["\x1b", *NEW[HOME_COLUMN][1:]]}))
    assert report.unseen_categories == {HOME_COLUMN: {"\x1b": 1}} and not report.has_drift
    assert "\x1b" not in str(report)


@pytest.mark.parametrize("is_pooled", [False, True])
def test_unseen_categories_of_a_long_tail_are_not_drift(is_pooled):
    rng = np.random.default_rng(0)
    if is_pooled:
        codes = rng.integers(400, size=21_000)
    else:
        codes = np.where(rng.random(21_000) < 0.012, rng.integers(2, 999, 21_000), 0)
    table = pd.DataFrame({"code": [f"c{code}" for code in codes], "x": rng.random(21_000)})
    estimator = fit_fast(table[:1000])
    assert estimator.columns_[0].has_infrequent == is_pooled
    assert not estimator.detect_drift(table[1000:]).has_drift


@pytest.mark.parametrize("task_kind", TASK_KINDS)
@pytest.mark.parametrize(
    "parameters", [{"preset": "fast"}, {"preset": "fast", "max_conditions": 8}]
)
def test_predictions_drift_only_when_the_rows_do(task_kind, parameters):
    estimator = fit_loan_model(task_kind, X, SCORES, **parameters)
    assert not estimator.detect_drift(POPULATION).has_prediction_drift
    best = POPULATION.query("age > 40 and car and grade > 'low' and since > '2019'")[:100]
    assert estimator.detect_drift(best).has_prediction_drift


@pytest.mark.parametrize("estimator_type", [AMLClassifier, AMLRegressor])
def test_training_rows_are_not_drift(estimator_type):
    rng = np.random.default_rng(0)
    wide = rng.normal(size=(300, 300))
    scores = wide[:, :60].sum(axis=1)
    y = scores > 0 if estimator_type is AMLClassifier else scores
    assert not estimator_type("fast").fit(wide, y).detect_drift(wide).has_drift


def test_rows_that_knowledge_decides_are_in_the_reference():
    scores = np.where(X.age < 50, -9, SCORES)
    estimator = fit_loan_model(
        "binary", X, scores, preset="fast", knowledge=["if age < 50 then no"]
    )
    assert not estimator.detect_drift(POPULATION).has_drift


def test_both_weighted_and_unweighted_populations_pass():
    estimator = fit_fast(X, sample_weight=np.where(X.car, 4, 1))
    weighted = POPULATION.sample(2000, weights=np.where(POPULATION.car, 4, 1), random_state=0)
    assert not estimator.detect_drift(POPULATION).has_drift
    assert not estimator.detect_drift(weighted).has_drift
    assert estimator.detect_drift(POPULATION[~POPULATION.car]).drifted_columns == ["car"]


def test_rows_of_a_group_count_as_one(model):
    rows = np.arange(10).repeat(40)
    assert model.detect_drift(NEW.iloc[rows]).has_drift
    assert not model.detect_drift(NEW.iloc[rows], groups=rows).has_drift


def test_rounding_to_float32_is_not_drift():
    values = np.random.default_rng(0).choice([0.1, 0.7], (300, 12))
    assert not fit_fast(values).detect_drift(values.astype(np.float32)).has_drift
    assert not fit_fast(values.astype(np.float32)).detect_drift(values).has_drift


def test_text_drifts_by_its_frequent_words():
    rng = np.random.default_rng(0)
    words = [
        "the",
        "parcel",
        "was",
        "late",
        "and",
        "we",
        "want",
        "a",
        "refund",
        "for",
        "this",
        "order",
        "now",
    ]
    table = pd.DataFrame({"notes": [" ".join(rng.choice(words, 7)) for _ in range(400)]})
    estimator = fit_fast(table[:300])
    assert not estimator.detect_drift(table[300:]).drifted_columns
    report = estimator.detect_drift(table[300:] + " refund")
    assert report.drifted_columns == ["notes"] and 'notes has "refu' in report.findings[0].event


def test_sparse_columns_are_compared_as_numbers():
    matrix = sparse.random_array((400, 300), density=0.05, rng=0, format="lil")
    estimator = fit_fast(matrix[:300].tocsr())
    assert not estimator.detect_drift(matrix[300:]).drifted_columns
    matrix[:, [7]] = 5
    assert estimator.detect_drift(matrix[300:]).drifted_columns == ["x7"]


def test_images_drift_in_brightness_and_contrast():
    images = np.random.default_rng(0).integers(128, size=(120, 6, 6), dtype=np.uint8)
    estimator = AMLClassifier("fast", embedding="plain").fit(images[:80], np.arange(80) % 2)
    assert not estimator.detect_drift(images[80:]).has_drift
    assert estimator.detect_drift(images[80:] + 100).drifted_columns == ["brightness"]
    assert "contrast" in estimator.detect_drift(images[80:] // 2 + 32).drifted_columns


def test_paper_preset_tests_only_columns():
    estimator = fit_loan_model("binary", X[:40], SCORES[:40], preset="paper")
    report = estimator.detect_drift(NEW.assign(age=900))
    assert report.drifted_columns == ["age"] and "predictions were not tested" in str(report)


def test_model_without_used_columns_reports_no_drift():
    estimator = AMLRegressor(preset="fast").fit([[1]] * 30, np.arange(30))
    report = estimator.detect_drift([[2]] * 50)
    assert report.compared_columns == [] and not report.has_drift


def test_loaded_model_gives_the_same_report(model, tmp_path):
    model.save(tmp_path / "model.aml")
    new = NEW.assign(age=NEW.age + 30)
    assert load(tmp_path / "model.aml").detect_drift(new) == model.detect_drift(new)


@pytest.mark.parametrize("prefix", ["drift.inputs", "drift.predictions"])
@pytest.mark.parametrize(
    ("name", "value"),
    [("feature", 99), ("relation", 3), ("value", np.nan), ("fractions", 1.5), ("sizes", -1)],
)
def test_invalid_distribution_is_rejected_on_load(model, tmp_path, prefix, name, value):
    model.save(path := tmp_path / "model.aml")
    header, arrays = read_members(path)
    arrays[f"{prefix}.{name}"][-1] = value
    write_members(path, header, arrays)
    with pytest.raises(ValueError, match=prefix):
        load(path)


def test_released_model_asks_for_a_new_fit():
    with pytest.raises(ValueError, match="fit it again to detect drift"):
        load(DATA_DIRECTORY / "format_2" / "short.aml").detect_drift(NEW)


@pytest.mark.parametrize("alpha", [0, 1, "0.05", np.nan])
def test_invalid_alpha_is_rejected(model, alpha):
    with pytest.raises(ValueError, match="alpha must be"):
        model.detect_drift(NEW, alpha=alpha)
