"""Variants of the default preset."""

from dataclasses import replace

from aml_learn.training.config import PRESETS, PerTask

DEFAULT_CONFIG = PRESETS["default"]


def replace_random_members(random_members):
    """Return the default config with `random_members` for every task."""
    tables = {
        kind: replace(table, random_members=random_members)
        for kind, table in vars(DEFAULT_CONFIG.learner.tables).items()
    }
    learner = replace(DEFAULT_CONFIG.learner, tables=PerTask(**tables))
    return replace(DEFAULT_CONFIG, learner=learner)


LABEL_GROWN_PRESET = replace_random_members(None)
"""The default preset without the members whose atoms grow on random labels."""
