"""The bins of a column, and its effect in each."""

import numpy as np
import pandas as pd
import pytest

from aml_learn import AMLClassifier, AMLRegressor
from aml_learn.evaluation.cross_validation import CrossValidation
from aml_learn.evaluation.dataset import Dataset, fit_clone
from aml_learn.preprocessing import adapt_table
from aml_learn.report.effects import compute_effects
from aml_learn.report.subgroups import read_subgroups


def fit_effect(estimator, x, y):
    dataset = Dataset(X=x[:, None], y=y, is_regression=isinstance(estimator, AMLRegressor))
    folds = CrossValidation(estimator, dataset, fold_count=5, seed=0).fit_folds()
    model = fit_clone(estimator, dataset).model_
    (effect,) = compute_effects(model, [fold.model for fold in folds], dataset, np.ones(1))
    return effect


def test_the_band_has_the_width_of_the_sampling_error():
    rng = np.random.default_rng(0)
    x = np.arange(400) % 2
    y = 4.0 * x + rng.normal(size=400)
    effect = fit_effect(AMLRegressor(preset="fast"), x, y)
    assert effect.means[0] == pytest.approx([-2, 2], abs=0.2)
    standard_error = 1 / np.sqrt(400)
    assert (
        (standard_error / 2 < effect.half_widths) & (effect.half_widths < 6 * standard_error)
    ).all()


def test_an_effect_points_toward_the_positive_class():
    x = np.linspace(-1, 1, 100)
    effect = fit_effect(AMLClassifier("fast", pos_label="a"), x, np.where(x > 0, "a", "b"))
    assert effect.means[0, 0] < 0 < effect.means[0, -1]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([*range(1, 21), None] * 2, ["1 to 5", "6 to 10", "11 to 15", "16 to 20", "(missing)"]),
        ([0.5, 2, 2] * 14, ["0.5", "2"]),
        (
            pd.Series(pd.to_datetime(["2024-01-31", "2025-01-31"] * 21)),
            ["2024-01-31", "2025-01-31"],
        ),
        (pd.Series(pd.Categorical(["hi", "lo"] * 21, ["lo", "hi"], ordered=True)), ["lo", "hi"]),
    ],
)
def test_subgroups_are_labeled_by_their_values(values, expected):
    bins = read_subgroups(adapt_table(np.zeros((42, 1))), {"column": values})["column"]
    assert bins.labels == expected and bins.indices.max() == len(expected) - 1


def test_the_rarest_of_many_categories_share_a_subgroup():
    values = np.repeat([f"site {index:02}" for index in range(25)], np.arange(25) + 20)
    bins = read_subgroups(adapt_table(values[:, None]), [0])["x0"]
    expected = np.where(values < "site 05", "(other)", values)
    assert np.array(bins.labels)[bins.indices].tolist() == expected.tolist()
