"""Sparse crossing learns what the authors' engine learns from the same data."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

import aml_fast as aml

# Open-AML-Engine 2.0 (commit 504e2ec) after 44 batches of the paper's schedule on these digits.
# Preferring principal atoms as partners and in simplification gives about 570 atoms and 0.69.
AUTHORS_UNION_SIZE = 1460
AUTHORS_ACCURACY = 0.748


def test_the_union_has_the_size_and_accuracy_of_the_authors():
    shades, digits = load_digits(return_X_y=True)
    levels = np.stack([shades > 7, shades <= 7], axis=2).reshape(len(digits), -1)
    task = aml.embed(levels[:200], digits[:200], lengths=[1] * 128)
    options = aml.Options(trace_constraints="minimal")
    sizes, accuracies = [], []
    for seed in range(10):
        trainer = aml.Trainer(task.theory.signature, seed=seed, options=options)
        for _ in range(44):
            trainer.step(task.theory, aml.paper_schedule)
        predictions = aml.fewest_misses(trainer.tested, task.classes, aml.Levels(levels[200:]))
        sizes.append(len(trainer.union))
        accuracies.append(np.mean(predictions == digits[200:]))
    assert np.mean(sizes) == pytest.approx(AUTHORS_UNION_SIZE, rel=0.1)
    assert np.mean(accuracies) == pytest.approx(AUTHORS_ACCURACY, abs=0.015)
