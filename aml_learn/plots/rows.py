"""Plots that explain one row's prediction."""

# Matplotlib is optional, and `inspect.signature` would otherwise evaluate `Figure`.
from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import special

from aml_learn.constraints.grammar import escape_text
from aml_learn.estimators.predictor import AMLPredictor
from aml_learn.inspection.formatting import truncate_text
from aml_learn.plots.common import (
    BAR_HEIGHT,
    GUIDE_LINE_WIDTH,
    MAX_BARS,
    NEGATIVE_COLOR,
    NEUTRAL_COLOR,
    PLAIN_TEXT,
    POSITIVE_COLOR,
    create_figure,
    label_bars,
    require_image_shape,
)
from aml_learn.preprocessing import adapt_input, take_rows
from aml_ref.validation import check_integer

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_RULES_IN_TITLE = 2
MAX_TITLE_LENGTH = 100
RGB_CHANNEL_COUNT = 3


def waterfall(model: AMLPredictor, X: Any, row: int = 0, top: int = 8) -> Figure:
    """Plot the contributions that lead from the baseline to one row's prediction.

    Parameters
    ----------
    model : AMLClassifier or AMLRegressor
        A fitted estimator.
    X : table of shape (n_rows, n_columns), or images
        Input data, as for `predict`.
    row : int, default=0
        The index of the row to explain.
    top : int, default=8
        The number of columns or image regions to show, at most 30.

    Returns
    -------
    matplotlib.figure.Figure
        One axes, with a bar for each contribution. A dotted line marks where the class changes.
    """
    top = check_integer("top", top, maximum=MAX_BARS)
    (explanation,) = model.explain(_select_row(X, row), top)
    steps = explanation.list_steps()
    totals = np.cumsum([step.contribution for step in steps])
    contributions = np.array([step.contribution for step in steps[1:]])
    labels = [step.label for step in steps]
    labels.append("before your rules" if explanation.overruled else "prediction")

    figure = create_figure(8.5, 1.5 + 0.33 * len(labels))
    axes = figure.subplots()
    positions = np.arange(len(steps))
    colors = np.where(contributions > 0, POSITIVE_COLOR, NEGATIVE_COLOR)
    axes.barh(positions[1:], contributions, left=totals[:-1], color=colors, height=BAR_HEIGHT)
    axes.vlines(totals, positions, positions + 1, NEUTRAL_COLOR, linewidth=GUIDE_LINE_WIDTH)
    axes.plot([totals[0], totals[-1]], [0, len(steps)], "o", color=NEUTRAL_COLOR)
    texts = [
        explanation.format_total(totals[0]),
        *(explanation.format_margin(contribution, "+") for contribution in contributions),
        explanation.format_total(totals[-1]),
    ]
    right_edges = [totals[0], *np.maximum(totals[:-1], totals[1:]), totals[-1]]
    for y, (x, text) in enumerate(zip(right_edges, texts, strict=True)):
        axes.annotate(text, (x, y), xytext=(6, 0), textcoords="offset points", va="center")
    axes.use_sticky_edges = False
    axes.margins(x=0.18)
    if explanation.probabilities:
        cutoff = special.logit(explanation.threshold)
        axes.axvline(cutoff, color=NEUTRAL_COLOR, linewidth=GUIDE_LINE_WIDTH, ls=":", zorder=0)
    label_bars(axes, labels)
    axes.set_xlabel(
        explanation.unit if explanation.probabilities else explanation.target, **PLAIN_TEXT
    )
    constraints = [
        truncate_text(f"By your rule: {escape_text(text)}", MAX_TITLE_LENGTH)
        for text in explanation.knowledge[:MAX_RULES_IN_TITLE]
    ]
    title_lines = [*textwrap.wrap(explanation.headline, MAX_TITLE_LENGTH), *constraints]
    figure.suptitle("\n".join(title_lines), fontsize="medium", **PLAIN_TEXT)
    return figure


def heat_map(model: AMLPredictor, X: Any, row: int = 0) -> Figure:
    """Plot one image beside each pixel's contribution to its prediction.

    Parameters
    ----------
    model : AMLClassifier or AMLRegressor
        An estimator fitted on images.
    X : array of shape (n_images, height, width) or (n_images, height, width, n_channels)
        The images.
    row : int, default=0
        The index of the image to explain.

    Returns
    -------
    matplotlib.figure.Figure
        The image, the heat map and its color bar.
    """
    require_image_shape(model)
    selected = _select_row(X, row)
    (explanation,) = model.explain(selected, top=0)
    assert explanation.heat is not None
    (image,) = np.nan_to_num(np.asarray(model._encode_input(selected), np.float64))
    image = (image - image.min()) / (np.ptp(image) or 1)
    grayscale = image.mean(axis=-1)

    figure = create_figure(8, 3.9)
    image_axes, heat_axes = figure.subplots(1, 2)
    image_axes.imshow(image if image.shape[-1] == RGB_CHANNEL_COUNT else grayscale, cmap="gray")
    limit = np.abs(explanation.heat).max() or 1
    mappable = heat_axes.imshow(explanation.heat, cmap="RdBu_r", vmin=-limit, vmax=limit)
    heat_axes.imshow(grayscale, cmap="gray_r", alpha=0.15)
    figure.colorbar(mappable, shrink=0.9).set_label(f"{explanation.unit}, per pixel", **PLAIN_TEXT)
    for axes in image_axes, heat_axes:
        axes.set(xticks=[], yticks=[])
    title = textwrap.fill(explanation.headline, MAX_TITLE_LENGTH)
    figure.suptitle(title, fontsize="medium", **PLAIN_TEXT)
    return figure


def _select_row(X: Any, row: int) -> Any:
    """Return the row of X at the index `row`, as a table or an array of images of length 1."""
    data = adapt_input(X)
    return take_rows(data, np.array([check_integer("row", row, maximum=data.shape[0] - 1)]))
