"""Assignment of rows to stratified, grouped cross-validation folds."""

import numpy as np

from aml_learn.arrays import Floats, Indices, Ints
from aml_learn.training.config import FoldConfig

NO_FOLD = -1
"""The fold of a row that is never held out."""

_DEFAULT_CONFIG = FoldConfig()


def assign_folds(
    group_ids: Indices,
    y: Floats,
    strata: Ints,
    *,
    n_folds: int,
    seed: int,
    config: FoldConfig = _DEFAULT_CONFIG,
) -> Indices:
    """Return each row's fold. Groups stay together, and folds get a similar distribution of `y`.

    The groups of a stratum with very few groups get `NO_FOLD`, since every fit needs them.
    """
    _, first_rows, group_of_row = np.unique(group_ids, return_index=True, return_inverse=True)
    group_count = len(first_rows)
    tie_breakers = np.random.default_rng(seed).random(group_count)
    group_folds = np.empty(group_count, np.intp)
    group_folds[np.lexsort((tie_breakers, y[first_rows]))] = np.arange(group_count) % n_folds

    pair_keys = np.unique(strata.astype(np.int64) * group_count + group_of_row)
    pair_strata, pair_groups = np.divmod(pair_keys, group_count)
    is_rare_stratum = np.bincount(pair_strata) < config.min_groups_per_stratum
    is_exempt = np.zeros(group_count, bool)
    is_exempt[pair_groups[is_rare_stratum[pair_strata]]] = True
    if (
        group_count >= config.min_groups_per_stratum
        and is_exempt.mean() > config.max_unassigned_fraction
    ):
        is_exempt[:] = len(y) <= config.min_rows_per_fold * n_folds
    return np.where(is_exempt, NO_FOLD, group_folds)[group_of_row]
