"""Search each row, convert the changes to the user's values, and confirm them by a prediction."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from aml_learn.arrays import Floats
from aml_learn.exceptions import UndecidedError
from aml_learn.inspection.counterfactuals.domains import is_same_value
from aml_learn.inspection.counterfactuals.exact import ExactSearch
from aml_learn.inspection.counterfactuals.heuristic import HeuristicSearch
from aml_learn.inspection.counterfactuals.mutable import resolve_domains
from aml_learn.inspection.counterfactuals.raw_values import ValueDecoder
from aml_learn.inspection.counterfactuals.result import Counterfactual
from aml_learn.inspection.counterfactuals.space import SearchSpace
from aml_learn.inspection.counterfactuals.targets import resolve_target
from aml_learn.model import Model
from aml_learn.preprocessing import EncodedTable


def find_counterfactuals(
    model: Model, X: Any, target: Any, mutable: Any = None, estimator_name: str = "the model"
) -> Iterator[Counterfactual | None]:
    """Return an iterator over the rows' counterfactuals, having validated every argument."""
    schema = model.schema.require_table("a counterfactual")
    if model.feature_steps is None or model.feature_ranges is None:
        raise ValueError(
            "this model lacks the ranges of its columns, since an older release fitted it; "
            "fit it again to find counterfactuals"
        )
    resolved_target, table = resolve_target(model, target), model.encode_input(X, estimator_name)
    assert isinstance(table, EncodedTable)
    space = SearchSpace(model, resolve_domains(model, mutable, table), resolved_target)
    search = ExactSearch(space, table[:1]) if model.is_distilled else HeuristicSearch(space)
    decoder = ValueDecoder(schema, X)
    is_reached = resolved_target.is_reached(model.task, model.predict_scores(table))

    def find_counterfactual(row_index: int) -> Counterfactual | None:
        row = table[row_index : row_index + 1]
        point = space.get_point(row) if is_reached[row_index] else search.find_point(row)
        if point is None:
            return None
        return _build_counterfactual(space, row, point, decoder, row_index)

    return map(find_counterfactual, range(len(table)))


def _build_counterfactual(
    space: SearchSpace,
    row: EncodedTable,
    point: Floats,
    decoder: ValueDecoder,
    row_index: int,
) -> Counterfactual:
    """Return the raw values of `point`, with the prediction for the row that has them."""
    model, origin = space.model, space.get_point(row)
    changes, original, encoded = {}, {}, origin.copy()
    for index in np.flatnonzero(~is_same_value(point, origin)).tolist():
        column = space.domains[index].column
        value = decoder.decode_value(column, float(point[index]))
        original[column.name] = decoder.get_own_value(column, row_index, float(origin[index]))
        # Columns are encoded independently, so this is how `predict` reads the changed row.
        changes[column.name], encoded[index] = value, column.encode_value(value)
    scores = model.predict_scores(space.build_table(row, encoded[None]))
    if not space.target.is_reached(model.task, scores)[0]:
        raise UndecidedError(f"cannot confirm a change: {changes!r:.200} is not read as written")
    probability = None
    if model.task.is_classification:
        probability = float(model.task.apply_inverse_link(scores)[0, int(space.target.lower)])
    return Counterfactual(
        changes,
        original=original,
        distance=float(space.compute_distances(origin, encoded[None])[0]),
        prediction=model.task.predict_targets(scores).tolist()[0],
        probability=probability,
    )
