"""Running one scenario on both engines, and inputs that several engine tests use."""

import itertools

import numpy as np

import aml_fast
import aml_ref

ENGINES = aml_ref, aml_fast


def to_builtin(value):
    """Return `value` with each model and theory replaced by comparable built-in containers."""
    if isinstance(value, aml_ref.Atomization):
        return list(value)
    if isinstance(value, aml_ref.Theory):
        return value.signature, list(value.positive), list(value.negative), list(value.soft)
    if isinstance(value, dict):
        return {key: to_builtin(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return [to_builtin(item) for item in value]
    return value


def assert_engines_agree(scenario):
    """Call `scenario(engine)` for both engines, and return the outcome that they agree on."""
    outcomes = []
    for engine in ENGINES:
        try:
            outcomes.append(to_builtin(scenario(engine)))
        except (aml_ref.InconsistentTheory, aml_ref.TooManyAtoms) as error:
            outcomes.append((type(error), error.args))
    reference_outcome, fast_outcome = outcomes
    assert reference_outcome == fast_outcome
    return reference_outcome


def list_terms(constants):
    """Return every non-empty subset of the sequence `constants`."""
    sizes = range(1, len(constants) + 1)
    return [frozenset(term) for size in sizes for term in itertools.combinations(constants, size)]


def make_random_task(row_count, lengths, seed):
    """Return the arguments of `embed` for random levels with noisy binary labels."""
    rng = np.random.default_rng(seed)
    levels = rng.integers(0, np.array(lengths) + 1, (row_count, len(lengths)))
    return levels, (levels[:, 0] + levels[:, -1] + (rng.random(row_count) < 0.1)) % 2, lengths
