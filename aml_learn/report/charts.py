"""The report's charts, drawn by Matplotlib as SVG."""

import base64
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from aml_learn.arrays import Floats
from aml_learn.constraints.grammar import escape_text
from aml_learn.evaluation.jackknife import Estimate
from aml_learn.inspection.formatting import truncate_text
from aml_learn.plots.common import BAR_HEIGHT, create_figure, label_bars
from aml_learn.report.bins import format_encoded_value
from aml_learn.report.document import Chart
from aml_learn.report.effects import ColumnEffect

COLORS = ["#1f4e79", "#d9822b", "#3c9d7c", "#b0508f", "#56a9dd", "#8a7a1e"]
LINE_STYLES = ["-", "--", "-.", ":", "-", "--"]
"""They keep the curves distinct in a print without color."""
GUIDE_STYLE: dict[str, Any] = {"color": "#8a93a0", "linewidth": 0.8, "zorder": 0}
POINT_STYLE: dict[str, Any] = {"marker": "o", "markersize": 3}
STYLE = {
    "axes.formatter.limits": (-6, 10),  # A factor such as 1e6 beside an axis is easy to miss.
    "axes.formatter.useoffset": False,
    "axes.prop_cycle": f"cycler(color={COLORS})",
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 9,
    "axes.titleweight": "bold",
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "font.size": 8,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "svg.fonttype": "none",  # The browser has fonts for every script.
    "svg.hashsalt": "",
    "text.parse_math": False,
}
HALF_WIDTH, FULL_WIDTH = 4.0, 8.0
SQUARE_HEIGHT, EFFECT_HEIGHT = 3.3, 2.2
"""These sizes are in inches."""
MAX_LABEL_LENGTH = 26
MAX_TITLE_LENGTH = 40
MAX_EFFECT_CLASSES = 4

type Curve = tuple[Floats, Floats]
"""The x and the y of each point."""


@contextmanager
def use_chart_style() -> Iterator[None]:
    """Draw within the block in the report's style, whatever the caller's Matplotlib settings."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        warnings.filterwarnings("ignore", "Matplotlib currently does not support")
        yield


def draw_calibration(predicted: Floats, observed: Sequence[Estimate]) -> Chart:
    """Return the `observed` frequency in each bin against its mean `predicted` probability."""
    axes = _create_axes("Calibration", "Mean predicted probability", "Observed frequency")
    values, lows, highs = np.array([(e.value, e.low, e.high) for e in observed]).T
    axes.axline((0, 0), slope=1, linestyle="--", **GUIDE_STYLE)
    axes.errorbar(predicted, values, [values - lows, highs - values], fmt="o", ms=3.5, lw=1)
    lower, upper = min(predicted.min(), lows.min()), max(predicted.max(), highs.max())
    limits = lower - 0.03 * (upper - lower), upper + 0.03 * (upper - lower)
    axes.set(xlim=limits, ylim=limits)
    return _export_chart(axes)


def draw_roc_curves(curves: Sequence[tuple[str, Curve]], point: Sequence[float] | None) -> Chart:
    """Return named ROC `curves`, with a marker at the operating `point` if there is one."""
    axes = _create_axes("ROC curve", "1 − specificity", "Sensitivity")
    _plot_curves(axes, curves, legend_location="lower right")
    axes.plot([0, 1], [0, 1], linestyle="--", **GUIDE_STYLE)
    if point is not None:
        axes.plot(*point, "o", color=COLORS[0], ms=6, markeredgecolor="white", zorder=4)
    return _export_chart(axes)


def draw_decision_curves(curves: Mapping[str, Curve], act_on_all: Curve, threshold: float) -> Chart:
    """Return the net benefit of each model in `curves`, and of acting on all rows or on none."""
    axes = _create_axes("Decision curve", "Threshold probability", "Net benefit", FULL_WIDTH)
    axes.plot(*act_on_all, label="All rows positive", color=GUIDE_STYLE["color"])
    axes.axhline(0, label="No row positive", color="black", linewidth=0.8)
    axes.axvline(threshold, label="The model's threshold", linestyle=":", **GUIDE_STYLE)
    _plot_curves(axes, list(curves.items()), legend_location="upper right")
    thresholds, benefits = act_on_all
    top = max(benefits[0], 0.001)
    axes.set(xlim=(0, thresholds[-1]), ylim=(-0.15 * top, 1.08 * top))
    return _export_chart(axes)


def draw_scatter(title: str, y_label: str, points: Curve, *, guide_slope: float) -> Chart:
    """Return `points` whose x is a predicted value, over a line through the origin."""
    axes = _create_axes(title, "Predicted", y_label)
    axes.plot(*points, ".", ms=6, alpha=0.5, markeredgewidth=0)
    axes.locator_params("x", nbins=5)
    ends = np.array(axes.get_xlim())
    axes.plot(ends, guide_slope * ends, linestyle="--", color=GUIDE_STYLE["color"])
    return _export_chart(axes)


def draw_importances(names: Sequence[str], importances: Floats) -> Chart:
    """Return a bar for each column of `names`."""
    height = 0.75 + 0.19 * len(names)
    axes = _create_axes("Importance", "Share of the variance", "", FULL_WIDTH, height)
    bars = axes.barh(range(len(names)), importances, height=BAR_HEIGHT)
    axes.bar_label(bars, fmt="{:.1%}", padding=3)
    axes.margins(x=0.1)
    axes.locator_params("x", steps=[1, 2, 5, 10])
    axes.xaxis.set_major_formatter(PercentFormatter(xmax=1, decimals=0))
    label_bars(axes, [_format_label(name, MAX_TITLE_LENGTH) for name in names])
    return _export_chart(axes)


def draw_effect(effect: ColumnEffect, class_names: Sequence[str], unit: str, limit: float) -> Chart:
    """Return the means and intervals of `effect`, on an axis from -`limit` to `limit`.

    `class_names` name the margins of a multiclass task, of which the most affected are drawn.
    """
    spreads = np.abs(effect.means).max(axis=1)
    margins = np.sort(np.argsort(-spreads, kind="stable")[:MAX_EFFECT_CLASSES]).tolist()
    # A class has the same color in every chart, unless the classes outnumber the colors.
    has_own_color = len(class_names) <= len(COLORS)
    colors = {margin: COLORS[margin if has_own_color else i] for i, margin in enumerate(margins)}
    if effect.bins.positions is None:
        height = max(EFFECT_HEIGHT, 0.8 + 0.08 * (1 + len(margins)) * len(effect.bins.labels))
        axes = _create_axes(effect.column.name, unit, "", height=height)
        _plot_level_effects(axes, effect, colors)
        axes.set_xlim(-limit, limit)
    else:
        axes = _create_axes(effect.column.name, "", unit, height=EFFECT_HEIGHT)
        _plot_numeric_effects(axes, effect, colors, effect.bins.positions)
        axes.set_ylim(-limit, limit)
    if class_names:
        handles = [axes.plot([], [], color=color, **POINT_STYLE)[0] for color in colors.values()]
        labels = [_format_label(class_names[margin]) for margin in margins]
        column_count = len(margins) if sum(map(len, labels)) < MAX_LABEL_LENGTH else 2
        axes.figure.legend(handles, labels, loc="outside lower center", ncols=column_count)
    return _export_chart(axes)


def _plot_level_effects(axes: Axes, effect: ColumnEffect, colors: dict[int, str]) -> None:
    """Draw a point with an error bar for each level, and each margin that `colors` has."""
    order = np.arange(len(effect.bins.labels))
    if effect.column.is_nominal:
        order = np.argsort(-effect.means[min(colors)], kind="stable")
    offsets = np.linspace(-0.45, 0.45, len(colors) + 2)[1:-1]
    for (margin, color), offset in zip(colors.items(), offsets, strict=True):
        means, half_widths = effect.means[margin, order], effect.half_widths[margin, order]
        y = np.arange(len(order)) + offset
        axes.errorbar(means, y, xerr=half_widths, color=color, linestyle="none", **POINT_STYLE)
    axes.axvline(0, **GUIDE_STYLE)
    axes.locator_params("x", nbins=4, steps=[1, 2, 5, 10])
    label_bars(axes, [_format_label(effect.bins.labels[index]) for index in order])


def _plot_numeric_effects(
    axes: Axes, effect: ColumnEffect, colors: dict[int, str], positions: Floats
) -> None:
    """Draw a line with a band for each margin that `colors` has, and missing values apart."""
    count, column = len(positions), effect.column
    for margin, color in colors.items():
        means, half_widths = effect.means[margin, :count], effect.half_widths[margin, :count]
        axes.plot(positions, means, color=color, **POINT_STYLE)
        band = means - half_widths, means + half_widths
        axes.fill_between(positions, *band, color=color, alpha=0.18, linewidth=0)
    axes.axhline(0, **GUIDE_STYLE)
    if column.time_dtype or column.rank_thresholds or count <= 2:
        ticks = positions[:: max(count - 1, 1)].tolist()
        axes.set_xticks(ticks, [format_encoded_value(column, tick) for tick in ticks])
    else:
        axes.locator_params("x", nbins=5, integer=bool((positions % 1 == 0).all()))
    if count < len(effect.bins.labels):
        missing_axes = axes.inset_axes((1.04, 0, 0.1, 1), sharey=axes)
        for x, (margin, color) in enumerate(colors.items()):
            mean, half_width = effect.means[margin, -1], effect.half_widths[margin, -1]
            missing_axes.errorbar(x, mean, half_width, color=color, **POINT_STYLE)
        missing_axes.axhline(0, **GUIDE_STYLE)
        missing_axes.set_xticks([(len(colors) - 1) / 2], ["missing"])
        missing_axes.set_xlim(-1, len(colors))
        missing_axes.tick_params(left=False, labelleft=False)
        missing_axes.spines["left"].set_visible(False)


def _plot_curves(axes: Axes, curves: Sequence[tuple[str, Curve]], legend_location: Any) -> None:
    """Draw named `curves` with the first on top, and a legend that also has the labeled guides."""
    guides, guide_labels = axes.get_legend_handles_labels()
    lines = [
        axes.plot(*curve, color=color, linestyle=line_style, zorder=3 - index / len(curves))[0]
        for index, ((_, curve), color, line_style) in enumerate(
            zip(curves, COLORS, LINE_STYLES, strict=False)
        )
    ]
    labels = [_format_label(name) for name, _ in curves]
    axes.legend([*lines, *guides], [*labels, *guide_labels], loc=legend_location)


def _format_label(text: str, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Return the user's `text` without control characters, which XML forbids, and truncated."""
    return truncate_text(escape_text(text), max_length)


def _create_axes(
    title: str, x_label: str, y_label: str, width: float = HALF_WIDTH, height: float = SQUARE_HEIGHT
) -> Axes:
    """Return the only axes of a new figure of this size in inches."""
    axes = create_figure(width, height).subplots()
    axes.set(title=_format_label(title, MAX_TITLE_LENGTH), xlabel=x_label, ylabel=y_label)
    return axes


def _export_chart(axes: Axes) -> Chart:
    """Return the figure of `axes` as an image. In an image, no SVG can run a script."""
    assert isinstance(axes.figure, Figure)
    buffer = io.BytesIO()
    axes.figure.savefig(buffer, format="svg", metadata={"Date": None})
    content = base64.b64encode(buffer.getvalue()).decode()
    return Chart(f"Chart: {axes.get_title()}", f"data:image/svg+xml;base64,{content}")
