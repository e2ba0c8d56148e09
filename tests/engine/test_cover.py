"""Covering rounds give a model of the theory, and the same one on both engines."""

import numpy as np
import pytest
from hypothesis import given

from aml_spec.strategies import seeds, tasks, theories
from tests.helpers.engines import assert_engines_agree, make_random_task


@given(theories(), seeds)
def test_cover_is_the_same_model(arguments, seed):
    def run_scenario(aml):
        theory = aml.Theory(**arguments)
        model = aml.cover(theory, atoms=12, seed=seed)
        assert model.satisfies(theory)
        return model

    assert_engines_agree(run_scenario)


@given(theories(consistent=False))
def test_inconsistent_theories(arguments):
    assert_engines_agree(lambda aml: aml.cover(aml.Theory(**arguments), atoms=1))


@given(tasks(), seeds)
def test_classification(task, seed):
    assert_engines_agree(lambda aml: aml.cover(aml.embed(*task).theory, atoms=20, seed=seed))


@pytest.mark.parametrize("row_count", [63, 65, 511, 513, 1100])
def test_rows_either_side_of_a_word_and_a_block(row_count):
    levels = make_random_task(row_count, [6, 6, 6, 6, 6], seed=row_count)[0]
    levels = np.hstack([levels, 6 - levels])[np.argsort(levels[:, 0], kind="stable")]
    labels = (levels[:, 0] + (levels[:, 1] > 2) > 3).astype(int)
    assert assert_engines_agree(
        lambda aml: aml.cover(aml.embed(levels, labels, [6] * 10).theory, atoms=6)
    )


@pytest.mark.parametrize("length", [28, 30, 253, 255])
def test_constants_either_side_of_a_word_and_a_block(length):
    task = make_random_task(12, [length, length, 2, 2], length)
    assert assert_engines_agree(lambda aml: aml.cover(aml.embed(*task).theory, atoms=20))


def test_no_negatives_give_no_atoms(aml):
    assert not list(aml.cover(aml.Theory(2, [({0}, {1})])))
