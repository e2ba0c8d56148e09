"""`aml explain --plot` saves a figure of the requested row, column or importances."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from PIL import Image

from aml_learn import AMLRegressor
from tests.helpers.command import run_aml


@pytest.fixture(scope="module")
def houses():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"town": rng.choice(["Ayr", "Ely"], 80), "area": rng.integers(30, 200, 80)})
    X["sold"] = pd.date_range("2020", periods=80).strftime("%Y-%m-%d")
    return X


@pytest.fixture(scope="module")
def model(houses):
    prices = 2000.0 * houses["area"] + 50_000 * (houses["town"] == "Ely") + 200 * np.arange(80)
    return AMLRegressor().fit(houses, prices.rename("price"))


@pytest.fixture
def draw_plot(model, houses, tmp_path, monkeypatch, capsys):
    """A function that runs `aml explain` and returns the only axes of the figure that it saved."""
    monkeypatch.chdir(tmp_path)
    model.save("model.aml")
    houses.to_csv("houses.csv", index=False)
    saved_plots, save_figure = [], Figure.savefig

    def record_figure(figure, *arguments, **keywords):
        saved_plots.append(figure)
        save_figure(figure, *arguments, **keywords)

    monkeypatch.setattr(Figure, "savefig", record_figure)

    def run_explain(*arguments):
        assert run_aml(capsys, "explain", "model.aml", *arguments, "--plot", "a.PNG").status == 0
        (figure,) = saved_plots
        with Image.open("a.PNG") as image:
            assert image.format == "PNG"
            assert image.width / image.height == pytest.approx(
                figure.get_figwidth() / figure.get_figheight(), rel=0.01
            )
        (axes,) = figure.axes
        return axes

    return run_explain


def get_texts(labels):
    return [label.get_text() for label in labels]


def test_without_data_the_importances_are_drawn(draw_plot, model):
    axes = draw_plot()
    assert get_texts(axes.get_yticklabels()) == ["area", "town", "sold"]
    widths = [bar.get_width() for bar in axes.patches]
    assert_allclose(widths, 100 * model.feature_importances_[[1, 0, 2]])


def test_a_row_is_drawn_as_its_waterfall(draw_plot, model, houses):
    axes = draw_plot("houses.csv", "--row", "3")
    *contributions, baseline = model.contributions(houses[2:3])[0]
    order = np.argsort(-np.abs(contributions))
    assert_allclose([bar.get_width() for bar in axes.patches], np.take(contributions, order))
    labels = [f"{name} is {value!r}" for name, value in houses.to_dict("records")[2].items()]
    assert get_texts(axes.get_yticklabels())[1:-1] == [labels[index] for index in order]
    (endpoints,) = axes.lines
    assert_allclose(endpoints.get_xdata(), [baseline, model.predict(houses[2:3])[0]])


def test_a_column_is_drawn_as_its_effect(draw_plot, model, houses):
    axes = draw_plot("houses.csv", "--column", "town")
    (points,) = axes.collections
    x, y = points.get_offsets().T
    towns = get_texts(axes.get_xticklabels())
    assert (axes.get_xlabel(), towns) == ("town", ["Ayr", "Ely"])
    assert [towns[round(position)] for position in x] == houses["town"].tolist()
    assert_allclose(y, model.contributions(houses)[:, 0])
