"""Plots of a table's columns show the model's own values."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from aml_learn import AMLClassifier, AMLRegressor, plots
from tests.helpers.inspection_data import WINE_X, WINE_Y


@pytest.fixture(scope="module")
def fitted():
    """A table of five column types whose names are invalid formulas, and a regressor of it."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({r"$\size$": rng.normal(size=150), "shade": rng.choice([r"$\a$", "b"], 150)})
    X["day"] = pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 900, 150), "D")
    X["wait"], X["flag"] = pd.to_timedelta(rng.integers(0, 99, 150), "min"), rng.random(150) > 0.5
    y = X[r"$\size$"] + (X["shade"] == "b") + X["flag"] + X["day"].dt.year + X["wait"].rank() / 99
    X.loc[:9, r"$\size$"] = np.nan
    return X, AMLRegressor().fit(X, y.rename(r"$\y$"))


def test_waterfall_runs_from_the_baseline_to_the_prediction(fitted):
    X, model = fitted
    figure = plots.waterfall(model, X, row=20)
    figure.savefig(io.BytesIO())
    *contributions, baseline = model.contributions(X[20:21])[0]
    bars = figure.axes[0].patches
    assert_allclose([bar.get_width() for bar in bars], sorted(contributions, key=abs, reverse=True))
    endpoints = [bars[0].get_x(), bars[-1].get_x() + bars[-1].get_width()]
    assert_allclose(endpoints, [baseline, model.predict(X[20:21])[0]])


def test_importances_are_drawn_largest_first(fitted):
    _, model = fitted
    figure = plots.importances(model, top=3)
    figure.savefig(io.BytesIO())
    widths = [bar.get_width() for bar in figure.axes[0].patches]
    assert_allclose(widths, 100 * np.sort(model.feature_importances_)[:-4:-1])


@pytest.mark.parametrize("column", range(5))
def test_effect_has_a_point_for_each_row(fitted, column):
    X, model = fitted
    figure = plots.effect(model, X, X.columns[column].upper())
    figure.savefig(io.BytesIO(), format="svg")
    points = np.vstack([axes.collections[0].get_offsets() for axes in figure.axes[::-1]])
    assert_allclose(points[:, 1], model.contributions(X)[:, column])
    if column == 0:
        assert_array_equal(points[10:, 0], X.iloc[10:, 0])


def test_multiclass_effect_has_a_labeled_series_for_each_class():
    model = AMLClassifier().fit(WINE_X, WINE_Y)
    figure = plots.effect(model, WINE_X, 0)
    series = [collection.get_offsets()[:, 1] for collection in figure.axes[0].collections]
    assert_allclose(series, model.contributions(WINE_X)[:, 0].T)
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["0", "1", "2"]


def test_inapplicable_plots_raise_an_error_with_the_reason():
    model = AMLClassifier().fit([[0], [1]], [0, 1])
    for draw, message in [
        (lambda: plots.atom_board(model), "fitted on a table"),
        (lambda: plots.training_curve(model), "only preset='paper'"),
        (lambda: plots.heat_map(model, [[0]]), "fitted on a table"),
        (lambda: plots.waterfall(model, [[0]], row=1), "row must be"),
        (lambda: plots.effect(model, [[0]], "age"), "no column 'age', but has 'x0'"),
    ]:
        with pytest.raises(ValueError, match=message):
            draw()
