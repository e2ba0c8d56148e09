"""Plots of atoms and of images show the model's own values."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from aml_learn import AMLClassifier, plots
from aml_learn.plots.atoms import BLACK, GRAY, RED, WHITE

IMAGES = np.random.default_rng(0).random((60, 3, 4)) > 0.5
LABELS = np.where(IMAGES[:, 0, 1] & ~IMAGES[:, 2, 3], r"$\nonsense$", "other")


@pytest.fixture(scope="module")
def model():
    return AMLClassifier("paper").fit(IMAGES, LABELS)


def test_size_spectrum_counts_every_atom(model):
    bars = plots.size_spectrum(model).axes[0].patches
    sizes = [round(bar.get_center()[0]) for bar in bars for _ in range(int(bar.get_height()))]
    assert sizes == sorted(model.atoms_.sizes())


def test_training_curve_shows_the_union_size(model):
    lines = {line.get_label(): line for line in plots.training_curve(model).axes[0].lines}
    assert_array_equal(lines["union atoms"].get_ydata(), model.model_.history.batch_sizes[:, 3])


def test_an_atom_is_drawn_in_the_colors_of_its_constants(model):
    (rule,) = model.rules(1, against="other")
    assert rule.text == "if pixel[0, 1] > 0.5 and pixel[2, 3] <= 0.5 then not other"
    expected = np.full((3, 4, 3), GRAY)
    expected[0, 1], expected[2, 3] = BLACK, WHITE
    assert_array_equal(plots.atom_image(model, rule.number), expected)
    assert_array_equal(plots.atom_board(model, per_class=2).axes[2].images[0].get_array(), expected)


def test_a_pixel_with_both_constants_is_red():
    model = AMLClassifier(embedding="plain").fit([[[0]], [[1]], [[2]]], [0, 1, 0])
    assert_array_equal(plots.atom_image(model, model.rules(1, against=0)[0].number), [[RED]])


def test_labels_are_not_parsed_as_formulas(model):
    board = plots.atom_board(model, per_class=1)
    board.savefig(io.BytesIO())
    assert board.axes[0].get_ylabel() == r"$\nonsense$"


def test_heat_map_shows_the_contributions(model):
    figure = plots.heat_map(model, IMAGES, row=3)
    figure.savefig(io.BytesIO())
    sign = np.sign(model.decision_function(IMAGES[3:4]))
    expected = sign * model.contributions(IMAGES[3:4])[0, :-1].reshape(3, 4)
    assert_array_equal(figure.axes[0].images[0].get_array(), IMAGES[3])
    assert_allclose(figure.axes[1].images[0].get_array(), expected)


def test_importances_are_drawn_as_an_image(model):
    drawn = plots.importances(model).axes[0].images[0].get_array()
    assert_allclose(drawn.ravel(), 100 * model.feature_importances_)
