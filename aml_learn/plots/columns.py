"""Plots of the columns: their importances, and the effect of one."""

# Matplotlib is optional, and `inspect.signature` would otherwise evaluate `Figure`.
from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from aml_learn.arrays import Floats, Indices
from aml_learn.constraints.grammar import escape_text, format_class_label
from aml_learn.estimators.predictor import AMLPredictor
from aml_learn.inspection.contributions import iter_contribution_chunks
from aml_learn.inspection.feature_map import FeatureToColumnMap
from aml_learn.inspection.formatting import format_log_odds_unit, format_target_name, truncate_text
from aml_learn.inspection.reasons import find_top_indices
from aml_learn.inspection.shapley import ShapleyExplainer
from aml_learn.plots.common import (
    BAR_HEIGHT,
    GUIDE_LINE_WIDTH,
    MAX_BARS,
    MAX_LABEL_LENGTH,
    MAX_TICK_LABEL_LENGTH,
    NEGATIVE_COLOR,
    NEUTRAL_COLOR,
    PLAIN_TEXT,
    create_figure,
    label_bars,
)
from aml_learn.preprocessing import (
    Column,
    DateColumn,
    DurationColumn,
    format_list,
    normalize_name,
)
from aml_learn.tasks import BinaryTask, Task
from aml_ref.validation import check_integer

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_CLASSES = 10
MAX_JITTER = 0.25
MAX_UNROTATED_CHARACTERS = 50
"""Tick labels are rotated if together they are longer than this."""


def importances(model: AMLPredictor, top: int = 15) -> Figure:
    """Plot the largest `feature_importances_`, or for images a map of all of them.

    Parameters
    ----------
    model : AMLClassifier or AMLRegressor
        A fitted estimator.
    top : int, default=15
        The number of columns to show, from 1 to 30.

    Returns
    -------
    matplotlib.figure.Figure
        A bar for each column, or an image of shape (height, width), in percent.
    """
    top = check_integer("top", top, minimum=1, maximum=MAX_BARS)
    percentages = 100 * model.feature_importances_
    if image_shape := model.image_shape_:
        figure = create_figure(5.2, 4.2)
        mappable = figure.subplots().imshow(percentages.reshape(image_shape).sum(axis=-1), vmin=0)
        figure.colorbar(mappable, label="importance of a pixel (%)")
    else:
        indices = find_top_indices(percentages, min(top, int(np.count_nonzero(percentages))))
        figure = create_figure(7, 1.3 + 0.3 * len(indices))
        axes = figure.subplots()
        bars = axes.barh(
            np.arange(len(indices)), percentages[indices], color=NEGATIVE_COLOR, height=BAR_HEIGHT
        )
        axes.bar_label(bars, fmt="{:.1f}%", padding=4)
        axes.margins(x=0.12)
        axes.set_xlabel("importance (%)")
        label_bars(axes, [escape_text(model.columns_[index].name) for index in indices])
    target = format_target_name(model._get_model().task)
    figure.suptitle(f"Feature importances for {target}", **PLAIN_TEXT)
    return figure


def effect(model: AMLPredictor, X: Any, column: str | int) -> Figure:
    """Plot one column's contribution against its value, with a point for each row.

    The points of one value spread vertically where the column interacts with others.

    Parameters
    ----------
    model : AMLClassifier or AMLRegressor
        An estimator fitted on a table. Of more than 10 classes, the 10 most affected are shown.
    X : table of shape (n_rows, n_columns)
        Input data, as for `predict`.
    column : str or int
        The name or the index of a column that the model uses, other than a text column.

    Returns
    -------
    matplotlib.figure.Figure
        A scatter plot, with a second axes for missing values if X has any.
    """
    task, column_index = model._get_model().task, _find_column(model, column)
    schema_column = model.columns_[column_index]
    values, contributions = _compute_column_effect(model, X, column_index)
    is_missing = np.isnan(values)
    jitter = np.random.default_rng(0).uniform(-MAX_JITTER, MAX_JITTER, len(values))
    margins = find_top_indices(contributions.std(axis=1), MAX_CLASSES)
    margins = np.array([index for index in task.print_order if index in margins])

    figure = create_figure(7.5, 4.4)
    if is_missing.any():
        axes, missing_axes = figure.subplots(1, 2, sharey=True, width_ratios=[8, 1])
        _scatter_margins(missing_axes, jitter[is_missing], contributions[margins][:, is_missing])
        label = "missing\nor unseen" if schema_column.categories else "missing"
        missing_axes.set(xticks=[0], xticklabels=[label], xlim=(-0.6, 0.6))
    else:
        axes = figure.subplots()
    observed = contributions[:, ~is_missing]
    if schema_column.level_names:
        x = _set_up_level_axis(axes, schema_column, values[~is_missing], observed[-1])
        x = x + jitter[~is_missing]
    else:
        x = _set_up_continuous_axis(axes, schema_column, values[~is_missing])
    _scatter_margins(axes, x, observed[margins])

    if task.kind == "multiclass":
        _add_class_legend(figure, axes, task, margins)
    name = escape_text(schema_column.name)
    axes.set_xlabel(name, **PLAIN_TEXT)
    axes.set_ylabel(_format_margin_unit(task), **PLAIN_TEXT)
    figure.suptitle(f"Effect of {name} on {format_target_name(task)}", **PLAIN_TEXT)
    return figure


def _find_column(model: AMLPredictor, column: str | int) -> int:
    """Return the index of `column`. A name may differ in case and spacing if it is unambiguous."""
    if model.image_shape_:
        raise ValueError("the model was fitted on images, which have no columns: try heat_map")
    names = model._get_model().schema.column_names
    if not isinstance(column, str):
        return check_integer("column", column, maximum=len(names) - 1)
    if column in names:
        return names.index(column)
    matches = [i for i, name in enumerate(names) if normalize_name(name) == normalize_name(column)]
    if len(matches) != 1:
        raise ValueError(f"the model has no column {column!r}, but has {format_list(names)}")
    return matches[0]


def _compute_column_effect(
    estimator: AMLPredictor, X: Any, column_index: int
) -> tuple[Floats, Floats]:
    """Return a column's encoded values (n_rows,) and learned contributions (n_margins, n_rows)."""
    model, data = estimator._get_model(), estimator._encode_input(X)
    column, explainer = model.schema.columns[column_index], ShapleyExplainer(model)
    column_map = FeatureToColumnMap(model, explainer.input_features)
    inputs = np.flatnonzero(column_map.group_indices == column_index)
    if not len(inputs):
        raise ValueError(f"the model does not use column {column.name!r}")
    if column.is_tokenized:
        raise ValueError(f"column {column.name!r} is text, so it has no axis: try waterfall")
    # The first feature is the value itself, and any calendar features follow.
    layout, features = model.embedding.layout, explainer.input_features[inputs[:1]].astype(np.int32)
    (values,) = layout.compute_values(layout.to_table(data), features)
    chunks = iter_contribution_chunks(explainer, data)
    contributions = np.hstack([chunk.contributions[inputs].sum(axis=0) for chunk in chunks])
    return values, model.task.margin_sign * contributions


def _scatter_margins(axes: Axes, x: NDArray[Any], contributions: Floats) -> None:
    """Draw each row of `contributions`, of shape (n_margins, n_points), in its own color."""
    for index, y in enumerate(contributions):
        axes.scatter(x, y, s=12, alpha=0.6, linewidths=0, color=f"C{index}")
    axes.axhline(0, color=NEUTRAL_COLOR, linewidth=GUIDE_LINE_WIDTH, zorder=0)
    axes.spines[["top", "right"]].set_visible(False)


def _add_class_legend(figure: Figure, axes: Axes, task: Task, class_indices: Indices) -> None:
    """Name the class of each scatter collection of `axes`."""
    labels = [
        truncate_text(format_class_label(label), MAX_LABEL_LENGTH)
        for label in task.classes[class_indices]
    ]
    legend = figure.legend(axes.collections, labels, loc="outside right center", frameon=False)
    for text in legend.get_texts():
        text.set(**PLAIN_TEXT)


def _format_margin_unit(task: Task) -> str:
    """Return the unit of the contributions to the margins of `task`."""
    if not task.is_classification:
        return f"change in {format_target_name(task)}"
    if isinstance(task, BinaryTask):
        positive = task.positive_index
        return format_log_odds_unit(task.classes[positive], task.classes[1 - positive])
    return "change in each class's score"


def _set_up_continuous_axis(axes: Axes, column: Column, values: Floats) -> NDArray[Any]:
    """Format the x axis for numbers, dates or durations, and return the x of each encoded value."""
    if isinstance(column, DateColumn):
        axes.tick_params("x", labelrotation=30)
        return values.astype(column.time_dtype)
    if isinstance(column, DurationColumn):
        axes.xaxis.set_major_formatter(lambda x, _: str(timedelta(microseconds=x)))
        axes.locator_params("x", nbins=4)
    if column.rank_thresholds:
        return np.asarray(np.take(column.rank_thresholds, values.astype(int), mode="clip"), float)
    return values


def _set_up_level_axis(
    axes: Axes, column: Column, values: Floats, contributions: Floats
) -> NDArray[Any]:
    """Put a tick on the x axis for each frequent level, and return the x of each encoded value.

    Unordered levels are sorted by the mean of their `contributions`, of shape (n_rows,).
    """
    codes, inverse, counts = np.unique(values.astype(int), return_inverse=True, return_counts=True)
    frequent = np.sort(np.argsort(-counts, kind="stable")[:MAX_BARS])
    if column.is_nominal:
        mean_contributions = np.bincount(inverse, contributions) / counts
        frequent = frequent[np.argsort(mean_contributions[frequent])]
    positions = np.full(len(codes), len(frequent))
    positions[frequent] = np.arange(len(frequent))

    names = dict(enumerate(column.level_names))
    labels = [escape_text(names.get(code, "(infrequent)")) for code in codes[frequent].tolist()]
    if len(frequent) < len(codes):
        labels.append("(the others)")
    style = PLAIN_TEXT
    if sum(map(len, labels)) > MAX_UNROTATED_CHARACTERS:
        style = style | {"rotation": 45, "ha": "right"}
    labels = [truncate_text(label, MAX_TICK_LABEL_LENGTH) for label in labels]
    axes.set_xticks(range(len(labels)), labels, **style)
    return np.asarray(positions[inverse])
