"""The search in blocks, which serves a large `max_conditions`."""

from dataclasses import replace

import numpy as np
import pytest

from aml_learn import AMLRegressor
from aml_learn.distillation import search
from aml_learn.training.config import PRESETS

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (1500, 4))
Y = np.tanh(4 * X[:, 0]) + np.sin(3 * X[:, 1]) * X[:, 2] + 0.1 * RNG.normal(size=len(X))


def fit_in_blocks(max_block_conditions, **parameters):
    config = PRESETS["fast"]
    search_config = replace(config.distillation.search, max_block_conditions=max_block_conditions)
    config = replace(config, distillation=replace(config.distillation, search=search_config))
    return AMLRegressor(preset=config, max_conditions=60, **parameters).fit(X[:500], Y[:500])


def test_blocks_bound_each_selection_and_lose_little(monkeypatch):
    joint_score = fit_in_blocks(60).score(X[500:], Y[500:])
    limits, select_rules = [], search.select_rules

    def record_limit(*args, max_conditions, **kwargs):
        limits.append(max_conditions)
        return select_rules(*args, max_conditions=max_conditions, **kwargs)

    monkeypatch.setattr(search, "select_rules", record_limit)
    regressor = fit_in_blocks(20)
    assert max(limits) <= 30
    assert 50 <= len(regressor.model_.rules.indices) + len(regressor.model_.linear_terms) <= 60
    assert regressor.score(X[500:], Y[500:]) == pytest.approx(joint_score, abs=0.02)


def test_blocks_keep_a_monotonic_constraint():
    regressor = fit_in_blocks(20, monotonic_cst={0: 1})
    rows = X[:40].repeat(30, axis=0)
    rows[:, 0] = np.tile(np.linspace(-1, 1, 30), 40)
    predictions = regressor.predict(rows).reshape(40, 30)
    assert np.diff(predictions).min() > -1e-6
    assert (predictions[:, -1] > predictions[:, 0] + 1).all()
