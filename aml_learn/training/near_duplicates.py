"""Near duplicates: rows that are close together, and much closer than any other row."""

import numpy as np
from scipy.spatial import KDTree

from aml_learn.arrays import Floats, Indices, Mask, get_subsample_slice
from aml_learn.preprocessing import EncodedTable
from aml_learn.training.config import DuplicateConfig
from aml_learn.training.statistics import replace_extreme_values

MIN_NUMERIC_COLUMNS = 2
MIN_SCALE = 1e-100
MAX_CODE_MULTIPLIER = 2**12
"""Category codes are hashed to one integer coordinate, with random multipliers below this."""


def find_near_duplicate_pairs(
    table: EncodedTable, rows: Indices, config: DuplicateConfig
) -> tuple[Indices, Indices]:
    """Return the pairs of near duplicates among the distinct `rows`, as indices into `rows`.

    There are none unless near duplicates are common, since a few close rows arise by chance.
    """
    no_pairs = np.zeros(0, np.intp), np.zeros(0, np.intp)
    if (
        len(rows) < config.min_rows_for_search
        or table.numeric.shape[1] < MIN_NUMERIC_COLUMNS
        or table.sparse_feature_count
    ):
        return no_pairs
    points = _project_rows(table, rows, config)
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    probes = points[get_subsample_slice(len(rows), config.n_probe_rows)]
    _, is_duplicate = _query_neighbors(tree, probes, config)
    if is_duplicate[:, 0].mean() < config.min_probe_fraction:
        return no_pairs
    neighbors, is_duplicate = _query_neighbors(tree, points, config)
    return np.nonzero(is_duplicate)[0], neighbors[is_duplicate]


def _query_neighbors(tree: KDTree, points: Floats, config: DuplicateConfig) -> tuple[Indices, Mask]:
    """Return each point's nearest other points in order, and which are its near duplicates."""
    distances, neighbors = tree.query(
        points,
        k=config.n_neighbors + 1,
        distance_upper_bound=config.isolation_factor * config.near_distance,
    )
    # Column 0 is the point itself.
    is_duplicate = mark_isolated_neighbors(
        distances[:, 1:], config.near_distance, config.isolation_factor
    )
    return neighbors[:, 1:-1], is_duplicate


def mark_isolated_neighbors(
    distances: Floats, near_distance: float, isolation_factor: float
) -> Mask:
    """Mark the neighbors within `near_distance` that precede a jump by `isolation_factor`.

    Each row of `distances` is ascending. Its last value only shows whether a jump follows, so the
    result has one column fewer.
    """
    own_distances, next_distances = distances[:, :-1], distances[:, 1:]
    precedes_jump = (own_distances < near_distance) & (
        next_distances > isolation_factor * own_distances
    )
    return np.asarray(np.logical_or.accumulate(precedes_jump[:, ::-1], axis=1)[:, ::-1])


def _project_rows(table: EncodedTable, rows: Indices, config: DuplicateConfig) -> Floats:
    """Return `rows` on a few random axes that roughly preserve their standardized distances.

    One more coordinate puts rows with different categories far apart.
    """
    rng = np.random.default_rng(0)
    columns = np.sort(rng.permutation(table.numeric.shape[1])[: config.max_columns])
    numeric = table.numeric[:, columns][rows].astype(np.float64)
    numeric = replace_extreme_values(numeric)
    numeric -= numeric.mean(axis=0)
    numeric /= np.sqrt(len(columns) * (numeric**2).mean(axis=0)).clip(min=MIN_SCALE)
    if len(columns) > config.n_random_axes:
        signs = rng.choice([-1.0, 1.0], (len(columns), config.n_random_axes))
        numeric = numeric @ (signs / np.sqrt(config.n_random_axes))
    multipliers = rng.integers(1, MAX_CODE_MULTIPLIER, table.codes.shape[1])
    return np.column_stack([numeric, (table.codes[rows] * multipliers).sum(axis=1)])
