"""What a short classifier would score on each training row, had that row been held out."""

import numpy as np

from aml_learn.arrays import Floats
from aml_learn.training.atom_sets import FitResult
from aml_learn.training.training_set import TrainingSet


def estimate_held_out_scores(
    student: FitResult, training_set: TrainingSet, optimism: float
) -> Floats:
    """Return the scores, (n_rows, n_classes), after one Newton step that removes each row.

    This is approximate leave-one-out, with a Hessian that is diagonal across classes. Steps are
    `optimism` times as long, since the rows chose the rules as well as their weights.
    """
    embedding, (weights, bias) = student.embedding, student.readout
    rules = embedding.extract_rules(student.atoms)
    quantized_values = embedding.compute_quantized_rule_values(rules, training_set.table)
    rule_values = quantized_values[:, : rules.size] / np.iinfo(quantized_values.dtype).max
    scores = rule_values @ weights + bias
    task, sample_weight = training_set.task, training_set.sample_weight[:, None]
    design = np.column_stack([np.ones(len(scores)), rule_values])
    probabilities = task.apply_inverse_link(scores)
    gradients = sample_weight * (probabilities - task.to_output_matrix(training_set.y))
    hessians = sample_weight * probabilities * (1 - probabilities)
    leverages = np.empty_like(scores)
    for class_index, row_hessians in enumerate(hessians.T):
        hessian = (design.T * row_hessians) @ design + np.eye(design.shape[1])
        leverages[:, class_index] = np.vecdot(design @ np.linalg.inv(hessian), design)
    # The softmax leaves one score redundant.
    free_fraction = (task.n_classes - 1) / task.n_classes
    return np.asarray(scores + optimism * free_fraction * leverages * gradients)
