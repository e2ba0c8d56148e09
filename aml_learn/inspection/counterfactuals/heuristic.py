"""A small change for a full model, by local search.

Each round scores changes of one column at a time around the current point, treats their gains as
additive, and predicts the cheapest combination for each total gain. The best point is
then moved back toward the row for as long as it reaches the target.
"""

import math

import numpy as np

from aml_learn.arrays import Floats, Indices
from aml_learn.inspection.counterfactuals.domains import Grid, is_same_value
from aml_learn.inspection.counterfactuals.knapsack import combine_choices
from aml_learn.inspection.counterfactuals.space import SearchSpace
from aml_learn.preprocessing import EncodedTable

MAX_REFINED_COLUMNS = 16
"""Once the target is reached, the search keeps this many columns, and the changed ones."""
VALUES_PER_ROUND = 320
MAX_VALUES_PER_SIDE = 12
MAX_SET_VALUES = 100
"""More categories than this are sampled in each round."""
RANDOM_POINT_COUNT = 128
ROUND_COUNT = 5
GAIN_LEVELS = (*np.arange(3, 19) / 12, 1.75, 2, 3, 5)
"""The cheapest combination is tried for each of these fractions of the needed gain."""
LINE_SEARCH_COUNT = 12
BATCH_SIZE = 7
"""The number of points in a line search, or among the most promising of many."""


class HeuristicSearch:
    """Finds a nearby point at which any model predicts the target."""

    def __init__(self, space: SearchSpace) -> None:
        self._space, model = space, space.model
        tests = [test for rule in model.constraints.rules for test in rule.comparisons]
        self._rule_values = []
        """For each domain, its values on both sides of each threshold of the rule constraints."""
        for domain in space.domains:
            thresholds = np.array([test.value for test in tests if test.feature == domain.feature])
            has_runs = len(thresholds) and isinstance(domain, Grid)
            self._rule_values.append(np.ravel(domain.list_runs(thresholds) if has_runs else []))

    def find_point(self, row: EncodedTable) -> Floats | None:
        """Return the nearest point found for `row` that reaches the target, or None."""
        if not self._space.domains:
            return None
        return RowSearch(self._space, row, self._rule_values).find_point()


class RowSearch:
    """The state of the search for one row."""

    def __init__(self, space: SearchSpace, row: EncodedTable, rule_values: list[Floats]) -> None:
        self._space, self._row, self._rule_values = space, row, rule_values
        self._origin = self._current = space.get_point(row)
        """`_current` is the nearest point that reaches the target, or else the closest miss."""
        self._distance = self._shortfall = math.inf
        """The distance of `_current` if it reaches the target, and otherwise its shortfall."""
        # Each row has its own generator, so that its result does not depend on the other rows.
        self._rng = np.random.default_rng(0)
        self._rule_unit = float(np.linalg.norm(space.model.weights)) or 1.0
        """The shortfall of a rule constraint, which is like a typical change of the scores."""

    def find_point(self) -> Floats | None:
        """Return the nearest point found that reaches the target, or None."""
        columns = np.arange(len(self._space.domains))
        for _ in range(ROUND_COUNT):
            values = [self._sample_values(index, len(columns)) for index in columns.tolist()]
            neighbors = self._build_neighbors(columns, values)
            shortfalls = self._estimate_shortfalls(neighbors)
            gains, needed_gain = self._compute_gains(shortfalls, list(map(len, values)))
            costs = [
                self._space.domains[index].compute_distances(self._origin[index], column_values)
                for index, column_values in zip(columns, values, strict=True)
            ]
            relative_gains = [gain / needed_gain for gain in gains]
            choices = combine_choices(costs, relative_gains, GAIN_LEVELS)
            # Gains do not add up around a narrow target range, where one change may still hit it.
            hits = neighbors[shortfalls <= 0]
            order = np.argsort(self._space.compute_distances(self._origin, hits), kind="stable")
            combinations = self._build_points(columns, values, choices)
            self._try_points(np.vstack([combinations, hits[order[:BATCH_SIZE]]]))
            if self._distance == math.inf:
                # Only several changes together may help, as where a rule constraint needs them.
                shape = (RANDOM_POINT_COUNT, len(values))
                choices = self._rng.integers(list(map(len, values)), size=shape)
                self._try_promising_points(self._build_points(columns, values, choices))
            else:
                columns = self._select_columns(columns, costs, gains)
        if self._distance == math.inf:
            return None
        self._undo_needless_changes()
        self._shorten_changes()
        return self._current

    def _sample_values(self, index: int, column_count: int) -> Floats:
        """Return values to try for the domain `index`: the row's own, the current one, and more."""
        domain, origin = self._space.domains[index], self._origin[index]
        count = min(max(VALUES_PER_ROUND // (2 * column_count), 2), MAX_VALUES_PER_SIDE)
        fractions = np.append((np.arange(count - 1) + self._rng.random()) / (count - 1), 1)
        values = domain.sample_values(origin, self._distance, fractions)
        if len(values) > MAX_SET_VALUES:
            values = self._rng.choice(values, MAX_SET_VALUES, replace=False)
        values = np.append(values, self._rule_values[index])
        if isinstance(domain, Grid) and not is_same_value(self._current[index], origin):
            # Values around the current one allow small trades between columns.
            radius = self._rng.random() * min(self._distance, 1) / 4
            values = np.append(
                values, domain.sample_values(self._current[index], radius, fractions)
            )
        distinct = set(values.tolist()) - {origin, *domain.column.missing_numbers}
        return np.array([origin, self._current[index], *sorted(distinct)])

    def _build_neighbors(self, columns: Indices, values: list[Floats]) -> Floats:
        """Return the current point with each of the `values` of each of `columns` in turn."""
        counts = list(map(len, values))
        points = np.tile(self._current, (sum(counts), 1))
        points[np.arange(len(points)), columns.repeat(counts)] = np.concatenate(values)
        return points

    def _compute_gains(self, shortfalls: Floats, counts: list[int]) -> tuple[list[Floats], float]:
        """Return each neighbor's gain over the row's own value, and the total gain that is needed.

        `counts` has the number of each column's neighbors.
        """
        gains = [column[0] - column for column in np.split(shortfalls, np.cumsum(counts)[:-1])]
        current_gain = sum(gain[1] for gain in gains)
        # The estimate errs where values are imputed, so the model's own shortfall is preferred.
        shortfall = shortfalls[1] if self._shortfall == math.inf else self._shortfall
        needed_gain = current_gain + shortfall
        if not needed_gain > 0:
            needed_gain = max(gain.max() for gain in gains) or 1.0
        return gains, float(needed_gain)

    def _estimate_shortfalls(self, points: Floats) -> Floats:
        """Return the shortfall of each of `points`, with the mean clause for an unknown value."""
        model, table = self._space.model, self._space.build_table(self._row, points)
        is_unknown = None if model.imputer is None else model.imputer.get_imputation_mask(table)
        return self._compute_shortfalls(table, model.compute_linear_scores(table, is_unknown))

    def _compute_shortfalls(self, table: EncodedTable, scores: Floats) -> Floats:
        """Return by how much the unconstrained `scores` of `table` miss the target."""
        model, target = self._space.model, self._space.target
        applies = np.array([mask for _, mask in model.constraints.match_rules(table)], bool)
        applies = applies.reshape(len(model.constraints.rules), len(table))
        unit = self._rule_unit
        shortfalls = np.full(len(table), -np.inf if target.requirements else 0.0)
        for coefficients, minimum, is_waived_by in target.requirements:
            deficits = minimum - scores @ coefficients if minimum < math.inf else unit
            deficits = np.where(applies[is_waived_by].any(axis=0), -unit, deficits)
            shortfalls = np.maximum(shortfalls, deficits)
        forbidden_counts = applies[target.is_forbidden_by].sum(axis=0)
        return np.where(
            forbidden_counts, shortfalls.clip(min=0) + unit * forbidden_counts, shortfalls
        )

    def _build_points(self, columns: Indices, values: list[Floats], choices: Indices) -> Floats:
        """Return the points whose values have the indices `choices`, (n_points, n_columns)."""
        points = np.tile(self._origin, (len(choices), 1))
        for index, column_values, column_choices in zip(columns, values, choices.T, strict=True):
            points[:, index] = column_values[column_choices]
        return points

    def _try_promising_points(self, points: Floats) -> None:
        """Try those of `points` that have the least estimated shortfall."""
        order = np.argsort(self._estimate_shortfalls(points), kind="stable")
        self._try_points(points[order[:BATCH_SIZE]])

    def _try_points(self, points: Floats) -> None:
        """Move to the best of `points`, if it is better than the current one."""
        model = self._space.model
        distances = self._space.compute_distances(self._origin, points)
        is_nearer = distances < self._distance
        if not is_nearer.any():
            return
        points, distances = points[is_nearer], distances[is_nearer]
        table = self._space.build_table(self._row, points)
        scores = model.compute_unconstrained_scores(table)
        shortfalls = self._compute_shortfalls(table, scores)
        scores = model.constraints.enforce(table, model.clip_to_target_range(table, scores))
        is_reached = self._space.target.is_reached(model.task, scores)
        if is_reached.any():
            best = np.where(is_reached, distances, np.inf).argmin()
            self._distance = distances[best]
        elif self._distance == math.inf and shortfalls.min() < self._shortfall:
            best = shortfalls.argmin()
        else:
            return
        self._current, self._shortfall = points[best], shortfalls[best]

    def _select_columns(
        self, columns: Indices, costs: list[Floats], gains: list[Floats]
    ) -> Indices:
        """Return the changed columns, and those with the most gain per distance."""
        ratios = [
            np.divide(gain, cost, out=np.zeros_like(gain), where=cost > 0).max()
            for gain, cost in zip(gains, costs, strict=True)
        ]
        best = columns[np.argsort(ratios, kind="stable")[-MAX_REFINED_COLUMNS:]]
        return np.union1d(best, self._list_changed_columns())

    def _list_changed_columns(self) -> Indices:
        """Return the indices of the domains in which the current point differs from the row."""
        return np.flatnonzero(~is_same_value(self._current, self._origin))

    def _undo_needless_changes(self) -> None:
        """Restore the row's own values, one at a time, while the target is still reached."""
        previous_distance = math.inf
        while self._distance < previous_distance:
            previous_distance, changed = self._distance, self._list_changed_columns()
            points = np.tile(self._current, (len(changed), 1))
            points[np.arange(len(changed)), changed] = self._origin[changed]
            self._try_promising_points(points)

    def _shorten_changes(self) -> None:
        """Move values toward the row by line searches, each in the widest remaining interval."""
        grids = {
            index: domain
            for index in self._list_changed_columns().tolist()
            if isinstance(domain := self._space.domains[index], Grid)
            and np.isfinite(self._origin[index])
        }
        missed = self._origin.copy()  # For each column, a value that is too near.
        fractions = np.linspace(0, 1, BATCH_SIZE + 2)[1:-1]
        remaining_count = LINE_SEARCH_COUNT
        while grids and remaining_count:
            index = max(grids, key=lambda i: abs(self._current[i] - missed[i]) / grids[i].scale)
            grid, reached = grids[index], self._current[index]
            start = min(max(missed[index], grid.lower - grid.step), grid.upper + grid.step)
            values = grid.round_inside(start + fractions * (reached - start))
            values = values[(values > min(start, reached)) & (values < max(start, reached))]
            values = values[~np.isin(values, grid.column.missing_numbers)]
            if not len(values):
                del grids[index]
                continue
            points = np.tile(self._current, (len(values), 1))
            points[:, index] = values
            self._try_points(points)
            remaining_count -= 1
            misses = values[np.abs(values - start) < abs(self._current[index] - start)]
            missed[index] = misses[-1] if len(misses) else start
