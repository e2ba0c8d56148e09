"""The finitely many ways in which a short model can treat each mutable column.

The *rules* here are the model's atoms, followed by its rule constraints. A rule's value is a
product with one *factor* for each column. A *run* is a range of values with the same factors.
"""

from typing import NamedTuple

import numpy as np

from aml_learn.arrays import Floats, Mask
from aml_learn.constraints.enforcement import compute_comparison_values
from aml_learn.inspection.counterfactuals.domains import Grid
from aml_learn.inspection.counterfactuals.space import SearchSpace
from aml_learn.preprocessing import EncodedTable
from aml_learn.preprocessing.calendar import DAY
from aml_learn.preprocessing.parsers.times import HOUR

IMMUTABLE = -1
"""The domain index of a feature that cannot change."""
MAX_CALENDAR_RUNS = 500_000
CHUNK_ROWS = 4096


class Options(NamedTuple):
    """The choices for one column of one row. The first leaves the value as it is."""

    nearest: Floats
    """Shape (n_options,): the value of each run that is nearest to the row's own."""
    farthest: Floats
    """The other end of the run if the column has a linear term, and otherwise `nearest`."""
    factors: Floats
    """Shape (n_options, n_rules)."""


class OptionBuilder:
    """Splits each domain into runs once, and lists the options that they give a row."""

    def __init__(self, space: SearchSpace, template: EncodedTable) -> None:
        self._space, model = space, space.model
        rules = model.constraints.rules
        self._comparisons = [comparison for rule in rules for comparison in rule.comparisons]
        self.rule_count = len(model.atoms) + len(rules)
        # An entry is one clause or comparison of one rule.
        atoms, self._constants = model.list_rule_constants()
        lengths = [len(rule.comparisons) for rule in rules]
        self._entry_rules = np.append(
            atoms, np.arange(len(model.atoms), self.rule_count).repeat(lengths)
        )
        conditions = model.embedding.conditions[self._constants]
        self._entry_features = np.array(
            [*conditions.feature, *(test.feature for test in self._comparisons)], np.intp
        )
        self._entry_values = np.append(conditions.value, [test.value for test in self._comparisons])
        feature_domains = np.full(model.embedding.layout.feature_count, IMMUTABLE)
        for index, domain in enumerate(space.domains):
            feature_domains[[domain.feature, *space.calendar_fields[index]]] = index
        self._entry_domains = feature_domains[self._entry_features]
        self._runs = [self._split_domain(index, template) for index in range(len(space.domains))]

    def list_options(self, row: EncodedTable) -> tuple[dict[int, Options], Floats]:
        """Return the options of each domain, and the immutable factors."""
        entries, origin = self._evaluate_entries(row), self._space.get_point(row)
        options = {
            index: self._select_options(
                index, origin[index], self._multiply_entries(entries, index)
            )
            for index in range(len(self._runs))
        }
        return options, self._multiply_entries(entries, IMMUTABLE)[0]

    def evaluate_linear_terms(self, index: int, values: Floats) -> Floats:
        """Return the sum of the linear terms of the domain `index` at each of `values`."""
        terms = self._space.model.linear_terms
        return np.asarray(
            terms.evaluate_terms(values[:, None])[:, self._find_terms(index)].sum(axis=1)
        )

    def list_bends(self, index: int) -> Floats:
        """Return the bounds of the linear terms of the domain `index`, at which they turn flat."""
        terms = self._space.model.linear_terms
        return np.array([terms.lower, terms.upper])[:, self._find_terms(index)].ravel()

    def _find_terms(self, index: int) -> Mask:
        """Return a mask of the linear terms of the domain `index`."""
        return np.asarray(
            self._space.model.linear_terms.features == self._space.domains[index].feature
        )

    def _select_options(self, index: int, origin: float, own_factors: Floats) -> Options:
        """Return the options of the domain `index` for a row whose value is `origin`."""
        domain, (nearest, farthest, factors) = self._space.domains[index], self._runs[index]
        if isinstance(domain, Grid) and np.isfinite(origin):
            # A run has a part above the origin and a part below it, either of which can be empty.
            starts, ends, point = nearest, farthest, np.array(origin)
            is_above, is_below = ends > origin, starts < origin
            nearest = np.append(
                starts[is_above].clip(min=domain.get_next(point)),
                ends[is_below].clip(max=domain.get_previous(point)),
            )
            farthest = np.append(ends[is_above], starts[is_below])
            factors = np.vstack([factors[is_above], factors[is_below]])
        nearest, farthest = np.append(origin, nearest), np.append(origin, farthest)
        factors = np.vstack([own_factors, factors])
        if self._find_terms(index).any():
            return Options(nearest, farthest, factors)
        order = np.argsort(domain.compute_distances(origin, nearest), kind="stable")
        first_indices = {factors[i].tobytes(): i for i in order[::-1].tolist()}
        selected = sorted(first_indices.values())
        return Options(nearest[selected], nearest[selected], factors[selected])

    def _split_domain(self, index: int, template: EncodedTable) -> Options:
        """Return the first value, the last value and the factors of each run of a domain."""
        space, bends = self._space, self.list_bends(index)
        domain = space.domains[index]
        # A marker such as -999 would be read as missing.
        markers = np.array(domain.column.missing_numbers, np.float64)
        thresholds = self._entry_values[self._entry_features == domain.feature]
        starts, ends = domain.list_runs(
            np.concatenate([thresholds, bends, markers, self._list_calendar_changes(index)])
        )
        chunks = []
        for values in np.split(starts, range(CHUNK_ROWS, len(starts), CHUNK_ROWS)):
            points = np.tile(space.get_point(template), (len(values), 1))
            points[:, index] = values
            entries = self._evaluate_entries(space.build_table(template, points))
            chunks.append(self._multiply_entries(entries, index))
        factors, is_marker = np.vstack(chunks), np.isin(starts, markers)
        is_first = np.ones(len(starts), bool)
        if isinstance(domain, Grid):
            keys = np.column_stack(
                [factors, is_marker, starts[:, None] > bends, starts[:, None] < bends]
            )
            is_first[1:] = (keys[1:] != keys[:-1]).any(axis=1)
        is_last, is_valid = np.roll(is_first, -1), ~is_marker[is_first]
        return Options(
            starts[is_first][is_valid], ends[is_last][is_valid], factors[is_first][is_valid]
        )

    def _list_calendar_changes(self, index: int) -> Floats:
        """Return the times in a domain at which a calendar field that a rule tests can change."""
        domain, fields = self._space.domains[index], self._space.calendar_fields[index]
        tested = {field for feature, field in fields.items() if feature in self._entry_features}
        if not tested or not isinstance(domain, Grid):
            return np.zeros(0)
        period = HOUR if "hour" in tested else DAY
        first, last = domain.lower // period, domain.upper // period
        if last - first > MAX_CALENDAR_RUNS:
            raise ValueError(
                f"the range of column {domain.column.name!r} has over {MAX_CALENDAR_RUNS:,} "
                "days or hours that the model tells apart; give a narrower one"
            )
        return np.asarray(np.arange(first, last + 1) * float(period))

    def _evaluate_entries(self, table: EncodedTable) -> Floats:
        """Return each entry's value on each row, of shape (n_entries, n_rows)."""
        embedding = self._space.model.embedding
        values = embedding.layout.compute_values(table, embedding.used_features)
        clauses = embedding.clause_evaluator.evaluate_clauses(values)[self._constants]
        features = sorted({test.feature for test in self._comparisons})
        compared = dict(zip(features, compute_comparison_values(table, features), strict=True))
        results = [test.holds(compared[test.feature]) for test in self._comparisons]
        return np.vstack([clauses, *results], dtype=np.float64)

    def _multiply_entries(self, entries: Floats, index: int) -> Floats:
        """Return each rule's product of the `entries` on the domain `index`, (n_rows, n_rules)."""
        factors, is_selected = (
            np.ones((self.rule_count, entries.shape[1])),
            self._entry_domains == index,
        )
        np.multiply.at(factors, self._entry_rules[is_selected], entries[is_selected])
        return factors.T
