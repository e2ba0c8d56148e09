"""The changes that one row allows. A *point* has an encoded value for each mutable column."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aml_learn.arrays import Floats, Indices, Mask
from aml_learn.inspection.counterfactuals.domains import Domain
from aml_learn.inspection.counterfactuals.targets import Target
from aml_learn.model import Model
from aml_learn.preprocessing import EncodedTable
from aml_learn.preprocessing.calendar import compute_calendar_values


@dataclass(frozen=True)
class SearchSpace:
    """A model, its mutable columns and the target."""

    model: Model
    domains: list[Domain]
    target: Target

    def get_point(self, row: EncodedTable) -> Floats:
        """Return the values of the mutable columns in a table of one row."""
        return np.asarray(np.append(row.numeric[0], row.codes[0])[self._features], np.float64)

    def build_table(self, row: EncodedTable, points: Floats) -> EncodedTable:
        """Return a copy of `row` for each of `points`, (n_points, n_domains), with its values."""
        numeric_count = row.numeric.shape[1]
        table, is_numeric = row[np.zeros(len(points), np.intp)], self._features < numeric_count
        numeric, codes = table.numeric, table.codes
        numeric[:, self._features[is_numeric]] = points[:, is_numeric]
        codes[:, self._features[~is_numeric] - numeric_count] = points[:, ~is_numeric]
        for index, fields in enumerate(self.calendar_fields):
            for feature, field in fields.items():
                numeric[:, feature] = compute_calendar_values(field, points[:, index])
        return table

    def compute_distances(self, origin: Floats, points: Floats) -> Floats:
        """Return the distance of each of `points` from `origin`, the sum over their columns."""
        distances = np.zeros(len(points))
        for index in np.flatnonzero((points != origin).any(axis=0)).tolist():
            distances += self.domains[index].compute_distances(origin[index], points[:, index])
        return distances

    def is_reached(self, row: EncodedTable, points: Floats) -> Mask:
        """Return a mask of the `points` at which the model predicts the target for `row`."""
        scores = self.model.predict_scores(self.build_table(row, points))
        return self.target.is_reached(self.model.task, scores)

    @cached_property
    def calendar_fields(self) -> list[dict[int, str]]:
        """For each domain, the calendar fields that derive from it, by feature."""
        schema = self.model.schema.require_table()
        fields: dict[int, dict[int, str]] = {}
        for feature, field in enumerate(schema.numeric_fields):
            if field:
                date = schema.numeric_indices.index(schema.numeric_indices[feature])
                fields.setdefault(date, {})[feature] = field
        return [fields.get(domain.feature, {}) for domain in self.domains]

    @cached_property
    def _features(self) -> Indices:
        return np.array([domain.feature for domain in self.domains], np.intp)
