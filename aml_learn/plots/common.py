"""Colors, limits and helpers that the plots share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from aml_learn.estimators.predictor import AMLPredictor
from aml_learn.inspection.formatting import truncate_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

POSITIVE_COLOR = "#c9463d"
NEGATIVE_COLOR = "#3a76af"
NEUTRAL_COLOR = "#555555"
GUIDE_LINE_WIDTH = 0.6
BAR_HEIGHT = 0.7
MAX_BARS = 30
MAX_LABEL_LENGTH = 48
MAX_TICK_LABEL_LENGTH = 24
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
"""Text properties for the user's names and labels, which must not be parsed as formulas."""


def create_figure(width: float, height: float) -> Figure:
    """Return an empty figure of this size in inches. Matplotlib is optional until then."""
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise ImportError("plots need Matplotlib: pip install matplotlib") from error
    return Figure((width, height), layout="constrained")


def label_bars(axes: Axes, labels: Sequence[str]) -> None:
    """Label horizontal bars at y = 0, 1, ..., from the top down."""
    truncated = [truncate_text(label, MAX_LABEL_LENGTH) for label in labels]
    axes.set_yticks(range(len(labels)), truncated, **PLAIN_TEXT)
    axes.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    axes.tick_params(left=False)
    axes.spines[["top", "right", "left"]].set_visible(False)


def require_image_shape(model: AMLPredictor) -> tuple[int, ...]:
    """Return the (height, width, channels) of the model's images, or raise ValueError."""
    if model.image_shape_ is None:
        raise ValueError("model was fitted on a table, but this plot needs a model of images")
    return model.image_shape_
