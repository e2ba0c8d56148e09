"""`TrainingParameters` and `TrainingConfig`."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from aml_learn import AMLClassifier, AMLRegressor, LeftOutWarning
from aml_learn.training import PRESETS, TrainingParameters

IMAGES = np.random.default_rng(0).permutation(300 * 4).reshape(300, 2, 2) / 1200
TABLE = IMAGES.reshape(300, 4)
LABELS = TABLE[:, 0] > 0.5
PAPER = PRESETS["paper"]
SHORT_PAPER_RUN = replace(PAPER, learner=replace(PAPER.learner, max_batches=3))


def test_estimators_have_same_parameters_and_defaults():
    defaults = asdict(TrainingParameters())
    assert AMLClassifier().get_params() == defaults
    assert AMLRegressor().get_params().items() <= defaults.items()


@pytest.mark.parametrize(
    ("X", "n_levels", "expected_levels"),
    [(TABLE, None, 32), (IMAGES, None, 8), (TABLE, 2, 2), (IMAGES, 5, 5), (TABLE, 256, 256)],
    ids=["table-default", "images-default", "table-2", "images-5", "table-256"],
)
def test_n_levels_sets_chain_lengths(X, n_levels, expected_levels):
    classifier = AMLClassifier(SHORT_PAPER_RUN, n_levels=n_levels).fit(X, LABELS)
    assert classifier.model_.embedding.chain_lengths.tolist() == [expected_levels - 1] * 8
    assert classifier.score(X, LABELS) > 0.9


@pytest.mark.parametrize("n_levels", [0, 1, 257, 2.5, "8", True])
def test_invalid_n_levels_is_rejected(n_levels):
    with pytest.raises((ValueError, TypeError), match="n_levels"):
        AMLClassifier("paper", n_levels=n_levels).fit(TABLE, LABELS)


@pytest.mark.parametrize("random_state", [-1, 2**64, 0.5, "x"])
def test_invalid_random_state_is_rejected_by_name(random_state):
    with pytest.raises((ValueError, TypeError), match="random_state"):
        AMLClassifier(random_state=random_state).fit(TABLE, LABELS)


def test_n_levels_is_rejected_with_default_preset():
    with pytest.raises(ValueError, match="n_levels=8 needs preset='paper', not 'default'"):
        AMLClassifier(n_levels=8).fit(TABLE, LABELS)


def test_preset_name_is_equivalent_to_its_config():
    by_name, by_config = (
        AMLClassifier(preset).fit(TABLE, LABELS).predict_proba(TABLE)
        for preset in ("default", PRESETS["default"])
    )
    assert_array_equal(by_name, by_config)


def test_regressor_rejects_paper_preset():
    with pytest.raises(ValueError, match="preset='paper' is for classification"):
        AMLRegressor(preset="paper").fit(TABLE, TABLE[:, 0])


def test_config_limits_batch_count():
    assert len(AMLClassifier(SHORT_PAPER_RUN).fit(TABLE, LABELS).model_.history.batch_sizes) == 3


def test_fold_count_is_configurable():
    two_folds, six_folds = (
        AMLClassifier(replace(PRESETS["default"], n_folds=n_folds)).fit(TABLE, LABELS)
        for n_folds in (2, 6)
    )
    assert len(two_folds.atoms_) < len(six_folds.atoms_)
    assert min(two_folds.score(TABLE, LABELS), six_folds.score(TABLE, LABELS)) > 0.98


def test_training_warning_points_at_caller():
    X = pd.DataFrame({"x": TABLE[:, 0], "id": [f"row-{index}" for index in range(300)]})
    with pytest.warns(LeftOutWarning, match="'id'") as records:
        AMLClassifier().fit(X, LABELS)
    assert records[0].filename == __file__
