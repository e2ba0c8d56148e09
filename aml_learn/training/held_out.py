"""The scores that a model gives to rows that it was not trained on, beside those that it fitted."""

from typing import NamedTuple

import numpy as np

from aml_learn.arrays import Floats, Indices
from aml_learn.model import Model
from aml_learn.preprocessing import EncodedData
from aml_learn.training.folds import NO_FOLD
from aml_learn.training.preparation import PreparedData


class ReferenceScores(NamedTuple):
    """Two sets of scores of the same training rows, each of shape (n_rows, n_outputs)."""

    held_out: Floats
    """Like those of new rows."""
    fitted: Floats
    """From the model itself."""


def collect_reference_scores(
    model: Model,
    data: EncodedData,
    prepared: PreparedData,
    out_of_fold_scores: Floats | None,
    sample: Indices,
) -> ReferenceScores | None:
    """Return the scores of `data`, which is `prepared.selected.rows[sample]`, or None.

    The held-out ones are the learner's standardized `out_of_fold_scores`, made into predictions.
    The model itself scores a row that has none. A short model scores every row: it has few
    parameters, and the out-of-fold scores are those of its teacher.
    """
    if model.is_distilled:
        fitted = model.predict_scores(data)
        return ReferenceScores(fitted, fitted)
    if out_of_fold_scores is None:
        return None
    training_rows = np.cumsum(prepared.is_trained)[sample] - 1
    is_held_out = prepared.is_trained[sample]
    is_held_out &= prepared.training_set.folds[training_rows] != NO_FOLD
    if not is_held_out.any():
        return None
    fitted = model.predict_scores(data)
    scores = prepared.target_scale.to_target_units(out_of_fold_scores[training_rows])
    scores[~is_held_out] = fitted[~is_held_out]
    held_out = model.constraints.enforce(data, model.clip_to_target_range(data, scores))
    return ReferenceScores(held_out, fitted)
