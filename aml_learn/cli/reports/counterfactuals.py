"""The output of `aml explain --counterfactual`."""

from typing import Any

from aml_learn.cli import output
from aml_learn.cli.inputs.files import Features
from aml_learn.cli.reports.explanations import print_row_section
from aml_learn.inspection.counterfactuals import Counterfactual, find_counterfactuals
from aml_learn.model import Model


def report_counterfactuals(
    model: Model,
    X: Features,
    locations: list[dict[str, Any]],
    target: Any,
    mutable: dict[str, Any] | None,
    *,
    as_json: bool,
) -> None:
    """Print the counterfactual of each row of X, under its location from `locate_row`."""
    rows = zip(locations, find_counterfactuals(model, X, target, mutable), strict=True)
    if as_json:
        output.print_json_array(
            location | {"exact": model.is_distilled, "counterfactual": _to_json(counterfactual)}
            for location, counterfactual in rows
        )
        return
    failure = "No allowed change gives that prediction."
    if not model.is_distilled:
        failure = "The search found no allowed change that gives that prediction."
    for location, counterfactual in rows:
        print_row_section(location, failure if counterfactual is None else str(counterfactual))


def _to_json(counterfactual: Counterfactual | None) -> dict[str, Any] | None:
    """Return the JSON object for `counterfactual`, or None for none."""
    if counterfactual is None:
        return None
    changes, original = (
        {name: output.to_json_value(value) for name, value in values.items()}
        for values in (counterfactual, counterfactual.original)
    )
    return {
        "changes": changes,
        "original": original,
        "distance": counterfactual.distance,
        "prediction": counterfactual.prediction,
        "probability": counterfactual.probability,
    }
