"""Plots of the atoms: their sizes, their growth in training, and their pixels."""

# Matplotlib is optional, and `inspect.signature` would otherwise evaluate `Figure`.
from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

import aml_fast
from aml_learn.arrays import Floats
from aml_learn.constraints.grammar import escape_text
from aml_learn.estimators.classifier import AMLClassifier
from aml_learn.estimators.predictor import AMLPredictor
from aml_learn.features import Relation
from aml_learn.inspection.feature_map import FeatureToColumnMap
from aml_learn.inspection.rules import RuleExtractor
from aml_learn.plots.common import (
    MAX_TICK_LABEL_LENGTH,
    PLAIN_TEXT,
    create_figure,
    require_image_shape,
)
from aml_ref.validation import check_integer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GRAY = (0.6, 0.6, 0.6)
WHITE = (1.0, 1.0, 1.0)
BLACK = (0.0, 0.0, 0.0)
RED = (0.85, 0.1, 0.1)
MAX_PANELS = 400
PANEL_WIDTH = 0.8
MIN_RELATIVE_WEIGHT = 0.5
"""An image descriptor marks the pixels with at least this fraction of its largest weight."""
BATCH_SIZE_LABELS = ("candidate indicators", "kept indicators", "master atoms", "union atoms")


def size_spectrum(model: AMLPredictor) -> Figure:
    """Plot how many atoms have each size. Small atoms generalize, and large ones memorize.

    Parameters
    ----------
    model : AMLClassifier or AMLRegressor
        A fitted estimator.

    Returns
    -------
    matplotlib.figure.Figure
        A bar for each size, on a logarithmic axis.
    """
    spectrum = aml_fast.size_spectrum(model.atoms_)
    figure = create_figure(6, 3.6)
    axes = figure.subplots()
    axes.bar(list(spectrum), list(spectrum.values()), log=bool(spectrum))
    axes.set(title=f"Sizes of {len(model.atoms_):,} atoms", ylabel="atoms")
    axes.set_xlabel("size: the rule's clauses, plus one for its class")
    axes.set_ylim(bottom=0.7)
    axes.locator_params("x", integer=True)
    return figure


def training_curve(model: AMLPredictor) -> Figure:
    """Plot the sizes of the dual, the master and the union after each batch.

    Parameters
    ----------
    model : AMLClassifier
        A classifier fitted with `preset="paper"`. Any other raises ValueError.

    Returns
    -------
    matplotlib.figure.Figure
        Four lines, with a point for each batch.
    """
    batch_sizes = model._get_model().history.batch_sizes
    if not len(batch_sizes):
        raise ValueError("only preset='paper' trains in batches, so only it has a training curve")
    figure = create_figure(7.5, 3.6)
    axes = figure.subplots()
    axes.plot(np.arange(1, len(batch_sizes) + 1), batch_sizes, label=BATCH_SIZE_LABELS)
    axes.set(title="Sparse crossing", xlabel="batch", ylabel="count")
    axes.set_yscale("log" if batch_sizes.any() else "linear")
    axes.locator_params("x", integer=True)
    figure.legend(loc="outside right center", frameon=False)
    return figure


def atom_board(model: AMLClassifier, per_class: int = 8) -> Figure:
    """Plot the leading atoms of each class, as `atom_image` draws them.

    Parameters
    ----------
    model : AMLClassifier
        A classifier fitted on images. Any other estimator raises ValueError.
    per_class : int, default=8
        The number of atoms for each class. A board holds at most 400 in all.

    Returns
    -------
    matplotlib.figure.Figure
        A grid of axes of shape (n_classes, per_class).
    """
    per_class = check_integer("per_class", per_class, minimum=1, maximum=MAX_PANELS)
    height, width, _ = require_image_shape(model)
    task = model._get_model().task
    labels = task.classes.tolist()
    if not labels:
        raise ValueError("a board has a row for each class, but model is a regressor")
    if len(labels) * per_class > MAX_PANELS:
        raise ValueError(
            f"a board holds {MAX_PANELS} atoms, not {len(labels)} classes × per_class={per_class}"
        )
    panel_height = PANEL_WIDTH * min(max(height / width, 0.5), 2)
    figure = create_figure(max(PANEL_WIDTH * per_class + 1, 5.5), panel_height * len(labels) + 0.7)
    grid = figure.subplots(len(labels), per_class, squeeze=False)
    extractor = RuleExtractor(model._get_model())
    for class_index, panels in zip(task.print_order, grid, strict=True):
        rules = extractor.get_top_rules(per_class, excluded_class=class_index)
        for axes, rule in zip(panels, rules, strict=False):
            axes.imshow(atom_image(model, rule.number), interpolation="nearest")
        for index, axes in enumerate(panels):
            axes.set(xticks=[], yticks=[], frame_on=index < len(rules))
        text = escape_text(labels[class_index])[:MAX_TICK_LABEL_LENGTH]
        panels[0].set_ylabel(text, rotation=0, ha="right", va="center", **PLAIN_TEXT)
    title = "An image with none of an atom's marks counts against its class"
    figure.suptitle(f"{title}\nwhite: high, black: low, red: both", fontsize="medium")
    return figure


def atom_image(model: AMLPredictor, atom: int) -> Floats:
    """Draw the constants of one atom on the pixels that they test.

    Parameters
    ----------
    model : AMLClassifier or AMLRegressor
        An estimator fitted on images.
    atom : int
        The atom's index in `atoms_`.

    Returns
    -------
    ndarray of shape (height, width, 3)
        RGB values: white where the atom has an "above" constant, black for "not above", red for
        both and gray for neither. An image descriptor marks its receptive field.
    """
    fitted_model, image_shape = model._get_model(), require_image_shape(model)
    atom = check_integer("atom", atom, maximum=len(fitted_model.atoms) - 1)
    is_above, is_not_above = np.zeros((2, *image_shape[:-1]), bool)
    for constant in fitted_model.get_rule_constants(atom):
        condition = fitted_model.embedding.get_condition(constant)
        column_map = FeatureToColumnMap(fitted_model, np.array([condition.feature_index]))
        weights = column_map.sum_by_column(np.ones(1)).reshape(image_shape)
        marks = is_above if condition.relation is Relation.ABOVE else is_not_above
        marks |= (weights >= MIN_RELATIVE_WEIGHT * weights.max()).any(axis=-1)
    image = np.full((*is_above.shape, len(GRAY)), GRAY)
    image[is_above] = WHITE
    image[is_not_above] = BLACK
    image[is_above & is_not_above] = RED
    return image
