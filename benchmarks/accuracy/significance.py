"""The statistical tests of a comparison. `scores` has shape (n_cases, n_models)."""

import itertools

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.multitest import multipletests

ALPHA = 0.05


def compute_mean_ranks(scores: pd.DataFrame) -> pd.Series:
    """Return each model's mean rank, where 1 is best and ties get their average."""
    return scores.rank(axis=1, ascending=False).mean()


def count_wins(scores: pd.DataFrame) -> pd.Series:
    """Return the number of cases in which each model is best. A tie splits the win."""
    is_best = scores.eq(scores.max(axis=1), axis=0)
    return is_best.div(is_best.sum(axis=1), axis=0).sum()


def compute_friedman_p_value(scores: pd.DataFrame) -> float:
    """Return the p-value of the hypothesis that all models have the same mean rank."""
    return float(stats.friedmanchisquare(*scores.to_numpy().T).pvalue)


def estimate_hodges_lehmann(differences: np.ndarray) -> tuple[float, float, float]:
    """Return the median of the pairwise means, and the bounds of its signed-rank interval.

    The interval is infinite for fewer than six differences, which cannot reach 95%.
    """
    count = len(differences)
    means = np.sort(np.add.outer(differences, differences)[np.triu_indices(count)]) / 2
    # Under the null hypothesis, each rank is added to the statistic with probability one half.
    null_distribution = np.zeros(len(means) + 1)
    null_distribution[0] = 1
    for rank in range(1, count + 1):
        null_distribution = (null_distribution + np.roll(null_distribution, rank)) / 2
    tail_count = int(null_distribution.cumsum().searchsorted(ALPHA / 2))
    bounds = np.concatenate([[-np.inf], means, [np.inf]])
    return float(np.median(means)), float(bounds[tail_count]), float(bounds[-1 - tail_count])


def compare_pairs(scores: pd.DataFrame) -> pd.DataFrame:
    """Return each pair's estimated difference, and a Wilcoxon test with Holm's correction."""
    rows = []
    for first, second in itertools.combinations(scores, 2):
        # Rounding lets equal differences tie, as SciPy's notes on the test advise.
        differences = (scores[first] - scores[second]).to_numpy().round(12)
        p_value = stats.wilcoxon(differences).pvalue if differences.any() else 1.0
        rows.append([first, second, *estimate_hodges_lehmann(differences), p_value])
    pairs = pd.DataFrame(rows, columns=["first", "second", "difference", "low", "high", "p"])
    return pairs.assign(holm=multipletests(pairs["p"], method="holm")[1])
