"""Apply --positive-label and --threshold to a saved model."""

from aml_learn.cli.options import DecisionOptions
from aml_learn.model import Model
from aml_learn.tasks import DEFAULT_THRESHOLD


def apply_decision_options(model: Model, options: DecisionOptions) -> Model:
    """Return `model` with the positive class and the threshold of `options`, where they are set.

    Raises ValueError rather than apply a saved threshold to the other class.
    """
    saved = model.task
    model = model.with_decision(
        saved.pos_label if options.positive_label is None else options.positive_label,
        saved.threshold if options.threshold is None else options.threshold,
    )
    is_flipped = model.task.margin_sign != saved.margin_sign
    if is_flipped and options.threshold is None and saved.threshold != DEFAULT_THRESHOLD:
        raise ValueError(
            f"--positive-label {options.positive_label} needs --threshold, since the model's "
            f"{saved.threshold:g} is for the other class"
        )
    return model
