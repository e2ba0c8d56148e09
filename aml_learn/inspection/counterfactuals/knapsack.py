"""The cheapest combinations of one value per column, if the values' gains add up.

>>> costs = [np.array([0.0, 1]), np.array([0.0, 5])]
>>> gains = [np.array([0, 0.6]), np.array([0, 0.5])]
>>> combine_choices(costs, gains, levels=(0.5,)).tolist()
[[1, 0], [1, 1]]
"""

import numpy as np

from aml_learn.arrays import Floats, Indices

GAIN_RESOLUTION = 48
"""Of the combinations whose gains agree to one over this, only the cheapest is kept."""


def combine_choices(costs: list[Floats], gains: list[Floats], levels: tuple[float, ...]) -> Indices:
    """Return the cheapest choice for each total gain in `levels`, and the one that gains most.

    This is dynamic programming for the multiple-choice knapsack problem. Each column's first value
    must cost and gain nothing. The result has indices of values, with shape (n_choices, n_columns).
    """
    total_costs, total_gains = np.zeros(1), np.zeros(1)
    choices = np.zeros((1, len(costs)), np.intp)
    for column, (cost, gain) in enumerate(zip(costs, gains, strict=True)):
        if not (gain > 0).any():
            continue
        new_costs = np.add.outer(total_costs, cost).ravel()
        new_gains = np.add.outer(total_gains, gain).ravel()
        order = np.lexsort((-new_gains, new_costs))
        best_gains = np.maximum.accumulate(new_gains[order])
        buckets = np.floor(np.minimum(best_gains, max(levels)) * GAIN_RESOLUTION)
        is_kept = np.diff(buckets, prepend=-1) > 0
        is_kept[best_gains.argmax()] = True
        kept = order[is_kept]
        total_costs, total_gains = new_costs[kept], new_gains[kept]
        parents, value_indices = np.divmod(kept, len(cost))
        choices = choices[parents]
        choices[:, column] = value_indices
    indices = total_gains.searchsorted([*levels, np.inf]).clip(max=len(choices) - 1)
    return np.asarray(choices[np.unique(indices)])
