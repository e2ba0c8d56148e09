"""Prediction sets cover each class, for every kind of model that gives them."""

import numpy as np
import pytest

from aml_learn import AMLClassifier, load
from tests.helpers.model_files import read_members, write_members
from tests.helpers.paths import DATA_DIRECTORY


def make_rows(row_count, seed, class_fractions=(0.6, 0.25, 0.15)):
    """Return overlapping classes that differ in 2 of 10 columns."""
    rng = np.random.default_rng(seed)
    y = rng.choice(len(class_fractions), row_count, p=class_fractions)
    X = rng.normal(size=(row_count, 10))
    X[:, :2] += np.array([[0, 0], [2, 0], [0, 2]])[y]
    return X, y


X, Y = make_rows(600, seed=0)
X_TEST, Y_TEST = make_rows(4000, seed=1)


def measure_coverages(sets, y):
    return np.array([sets[y == label, label].mean() for label in np.unique(y)])


@pytest.fixture(scope="module")
def model():
    return AMLClassifier("fast").fit(X, Y)


@pytest.mark.parametrize(
    "parameters",
    [
        {"preset": "default"},
        {},
        {"max_conditions": 8},
        {"max_conditions": 20},
        {"class_weight": {0: 1, 1: 1, 2: 30}},
    ],
    ids=str,
)
def test_each_class_is_covered_by_small_sets(parameters):
    model = AMLClassifier(**{"preset": "fast", **parameters}).fit(X, Y)
    sets = model.predict_set(X_TEST)
    assert (sets.dtype, sets.shape) == (bool, (4000, 3))
    assert measure_coverages(sets, Y_TEST).min() >= 0.85
    assert sets.sum(axis=1).mean() < 2


def test_short_model_that_overfits_is_not_calibrated_on_its_fit():
    coverages = []
    for seed in range(3):
        X, y = make_rows(120, seed, class_fractions=(0.5, 0.5))
        model = AMLClassifier("fast", max_conditions=30).fit(X[:, 2:], y)
        coverages += model.predict_set(X_TEST[:, 2:]).mean(axis=0).tolist()
    assert np.mean(coverages) >= 0.88


@pytest.mark.filterwarnings("ignore:every prediction set includes")
def test_sets_are_nested_and_have_predicted_class(model):
    sets = [model.predict_set(X_TEST, coverage) for coverage in (1e-9, 0.5, 0.9, 0.97, 1 - 1e-9)]
    assert sets[0][np.arange(len(X_TEST)), model.predict(X_TEST)].all()
    assert (np.diff(np.array(sets, int), axis=0) >= 0).all()
    assert sets[-1].all()


def test_rare_class_is_in_every_set():
    rows = np.flatnonzero((Y < 2) | (np.cumsum(Y == 2) <= 21))
    with pytest.warns(UserWarning, match="every prediction set includes 2: coverage=0.9 needs"):
        sets = AMLClassifier("fast").fit(X[rows], Y[rows]).predict_set(X_TEST)
    assert sets.all(axis=0).tolist() == [False, False, True]


def test_copies_and_integer_weights_are_no_new_evidence(model):
    expected = model.predict_set(X_TEST)
    copied = AMLClassifier("fast").fit(np.tile(X, (3, 1)), np.tile(Y, 3))
    weighted = AMLClassifier("fast").fit(X, Y, sample_weight=np.full(len(Y), 3))
    assert np.array_equal(copied.predict_set(X_TEST), expected)
    assert np.array_equal(weighted.predict_set(X_TEST), expected)


def test_coverage_is_of_weighted_rows():
    def compute_weights(X, y):
        """Stress the rows of class 1 that look like class 0."""
        return np.where((y == 1) & (X[:, 0] < 1), 4.5, 1)

    X, y = make_rows(2000, seed=2)
    sets = AMLClassifier("fast").fit(X, y, compute_weights(X, y)).predict_set(X_TEST)
    weights = compute_weights(X_TEST, Y_TEST) * (Y_TEST == 1)
    assert np.average(sets[:, 1], weights=weights) >= 0.85


@pytest.mark.filterwarnings("ignore:every prediction set includes")
@pytest.mark.filterwarnings("ignore::aml_learn.BrokenRuleWarning")
def test_sets_obey_knowledge_and_threshold():
    (X, y), (X_test, y_test) = (make_rows(count, count, (0.7, 0.3)) for count in (600, 3000))
    model = AMLClassifier(
        "fast", monotonic_cst={"x0": 1}, knowledge=["if x0 > 2.5 then 1"], threshold=0.02
    ).fit(X, y)
    assert not model.predict_set(X_test[X_test[:, 0] > 2.5], 0.9999)[:, 0].any()
    sets = model.predict_set(X_test)
    assert measure_coverages(sets, y_test).min() >= 0.85
    assert sets[np.arange(len(sets)), model.predict(X_test)].all()


@pytest.mark.parametrize("coverage", [0, 1, 90, np.nan, None, "0.9"])
def test_invalid_coverage_is_rejected(model, coverage):
    with pytest.raises(ValueError, match=f"coverage must lie between 0 and 1, not {coverage!r}"):
        model.predict_set(X, coverage)


@pytest.mark.parametrize("parameters", [{"preset": "paper"}, {"readout": "misses"}], ids=str)
def test_learner_without_held_out_scores_is_rejected(parameters):
    with pytest.raises(ValueError, match="prediction sets need a classifier's held-out scores"):
        AMLClassifier(**parameters).fit(X[:20], Y[:20]).predict_set(X[:20])


def test_model_file_keeps_sets_and_validates_them(model, tmp_path):
    assert load(DATA_DIRECTORY / "format_2" / "short.aml").model_.class_quantiles is None
    model.save(path := tmp_path / "model.aml")
    assert np.array_equal(load(path).predict_set(X_TEST), model.predict_set(X_TEST))
    header, arrays = read_members(path)
    assert arrays["sets.counts"].tolist() == np.bincount(Y).tolist()
    for name, array in [
        ("sets.counts", np.array([601, -1, 0])),
        ("sets.quantiles", arrays["sets.quantiles"][1:]),
        ("sets.quantiles", arrays["sets.quantiles"][::-1].copy()),
        ("sets.quantiles", arrays["sets.quantiles"] + 1),
    ]:
        write_members(path, header, arrays | {name: array})
        with pytest.raises(ValueError, match=name):
            load(path)
