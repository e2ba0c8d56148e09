"""The columns, words or image regions that contribute most to a row, with the row's values."""

import functools
import math
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from aml_learn.arrays import Floats, Indices, Mask
from aml_learn.constraints.grammar import escape_text
from aml_learn.inspection.contributions import MAX_CHUNK_ROWS, ContributionChunk
from aml_learn.inspection.feature_map import FeatureToColumnMap
from aml_learn.inspection.formatting import truncate_text
from aml_learn.inspection.importances import compute_importances
from aml_learn.inspection.rules import Rule
from aml_learn.inspection.shapley import ShapleyExplainer
from aml_learn.preprocessing import (
    MISSING,
    UNSEEN,
    EncodedTable,
    FactorizedColumn,
    TextColumn,
    adapt_table,
)
from aml_learn.preprocessing.column_types.text import BUCKET_PREFIX, TermOrigin
from aml_learn.preprocessing.text import convert_to_text

REGION_NAMES = (
    *("top left", "top", "top right"),
    *("left", "center", "right"),
    *("bottom left", "bottom", "bottom right"),
)
REGIONS_PER_SIDE = 3
MAX_VALUE_LENGTH = 60


@dataclass(frozen=True)
class Reason:
    """The contribution of one column, or of one ninth of an image, to a row's prediction.

    Attributes
    ----------
    column : str
        The name of the column or of the image region.
    value : object
        The row's value in the column. None if it is missing, and for an image.
    part : float
        The contribution.
    words : tuple of (str, float)
        For text, the words and word pairs in it that contribute most, with their contributions.
    note : str
        "unseen" for a category that training never had, "region" for an image, or else empty.

    Examples
    --------
    >>> print(Reason("age", 22.0, 0.4), Reason("age", None, 0.1), sep="; ")
    age is 22; age is missing
    """

    column: str
    value: Any
    part: float
    words: tuple[tuple[str, float], ...] = ()
    note: str = ""

    def __str__(self) -> str:
        if self.note == "region":
            return f"the {self.column} of the image"
        text = f"{escape_text(self.column)} is {_format_value(self.value)}"
        return f"{text}, which training never had" if self.note == "unseen" else text


class RowReasons(NamedTuple):
    """The leading reasons of one row."""

    reasons: tuple[Reason, ...]
    missing: tuple[Reason, ...] = ()
    """The most important columns whose value is missing or an unseen category."""
    heat_map: Floats | None = None
    """For an image, each pixel's contribution, of shape (height, width)."""


class ImageReasonSelector:
    """Selects the `top` regions of each image, on a 3 × 3 grid."""

    def __init__(
        self, explainer: ShapleyExplainer, image_shape: tuple[int, ...], top: int | None
    ) -> None:
        self._image_shape, self._top = image_shape, top
        self._column_map = FeatureToColumnMap(explainer.model, explainer.input_features)

    def select_reasons(self, contributions: Floats, chunk: ContributionChunk) -> list[RowReasons]:
        """Return the reasons of each row, from `contributions` of shape (n_inputs, n_rows)."""
        height, width, _ = self._image_shape
        by_value = self._column_map.sum_by_column(contributions)
        heat_maps = by_value.T.reshape(len(chunk.table), *self._image_shape).sum(axis=-1)
        row_bands, column_bands = _build_band_matrix(height), _build_band_matrix(width)
        region_sums = (row_bands @ heat_maps @ column_bands.T).reshape(-1, len(REGION_NAMES))
        # An image under three pixels high or wide has empty regions.
        regions = np.flatnonzero(np.outer(row_bands.any(axis=1), column_bands.any(axis=1)))
        selected = []
        for sums, heat_map in zip(region_sums, heat_maps, strict=True):
            reasons = tuple(
                Reason(REGION_NAMES[region], None, float(sums[region]), note="region")
                for region in regions[find_top_indices(np.abs(sums[regions]), self._top)].tolist()
            )
            selected.append(RowReasons(reasons, heat_map=heat_map))
        return selected


class TableReasonSelector:
    """Selects the `top` columns of each row of X, and the `top` words of each text among them."""

    def __init__(self, explainer: ShapleyExplainer, X: Any, top: int | None) -> None:
        self._model = model = explainer.model
        self._X, self._top = X, top
        self._schema, self._layout = model.schema.require_table(), model.embedding.layout
        self._input_features = explainer.input_features
        self._column_map = FeatureToColumnMap(model, explainer.input_features)
        # A column's first feature is its own value, and any calendar features follow.
        columns, first_inputs = np.unique(self._column_map.group_indices, return_index=True)
        self._feature_by_column = dict(
            zip(columns.tolist(), self._input_features[first_inputs].tolist(), strict=True)
        )
        self._get_raw_column = functools.cache(self._read_raw_column)
        # A row's reasons and each of its rules need the same terms.
        self._get_term_origins = functools.lru_cache(MAX_CHUNK_ROWS)(self._trace_terms)

    def select_reasons(self, contributions: Floats, chunk: ContributionChunk) -> list[RowReasons]:
        """Return the reasons of each row, from `contributions` of shape (n_inputs, n_rows)."""
        used_columns = self._column_map.used_columns
        is_unknown = self._find_unknown_values(chunk)[:, used_columns]
        has_unknown = is_unknown.any(axis=1).tolist()

        def build_reasons(row: int, sums: Floats, indices: Indices) -> tuple[Reason, ...]:
            """Return the reasons of the used columns at `indices`, which contribute `sums`."""
            pairs = zip(used_columns[indices].tolist(), sums[indices].tolist(), strict=True)
            return tuple(
                self._build_reason(column_index, total, contributions, chunk, row)
                for column_index, total in pairs
            )

        selected = []
        for row, sums in enumerate(self._column_map.sum_by_used_column(contributions).T):
            largest = find_top_indices(np.abs(sums), self._top)
            missing: tuple[Reason, ...] = ()
            if has_unknown[row]:
                unknown = self._importance_order[is_unknown[row, self._importance_order]]
                missing = build_reasons(row, sums, unknown[: self._top])
            reasons = build_reasons(row, sums, largest[sums[largest] != 0])
            selected.append(RowReasons(reasons, missing))
        return selected

    @functools.cached_property
    def _importance_order(self) -> Indices:
        """The indices into the used columns, from the most important to the least."""
        importances = compute_importances(self._model)[self._column_map.used_columns]
        return find_top_indices(importances, None)

    @functools.cached_property
    def _missing_text_masks(self) -> dict[int, Mask]:
        """For the index of each used text column, a mask of the rows of X that have no text."""
        masks = {}
        for index in self._column_map.used_columns.tolist():
            if self._schema.columns[index].is_tokenized:
                texts, inverse = self._get_raw_column(index)
                masks[index] = np.array([not _is_text(text) for text in texts])[inverse]
        return masks

    def _find_unknown_values(self, chunk: ContributionChunk) -> Mask:
        """Return a mask of shape (n_rows, n_columns) of missing values and unseen categories."""
        schema, table = self._schema, chunk.table
        is_unknown = np.zeros((len(table), len(schema.columns)), bool)
        is_unknown[:, schema.numeric_indices] = np.isnan(table.numeric)
        is_unknown[:, schema.categorical_indices] = np.isin(table.codes, (MISSING, UNSEEN))
        for index, is_missing in self._missing_text_masks.items():
            is_unknown[:, index] = is_missing[chunk.rows]
        return is_unknown

    def _build_reason(
        self,
        column_index: int,
        total: float,
        contributions: Floats,
        chunk: ContributionChunk,
        row: int,
    ) -> Reason:
        """Return the reason for a column that contributes `total` to one `row` of `chunk`.

        The value is decoded from the table where encoding lost nothing, and otherwise read from X.
        """
        column, input_row = self._schema.columns[column_index], chunk.rows.start + row
        if column.is_tokenized:
            text = self._get_raw_value(column_index, input_row)
            words = self._select_words(column_index, contributions[:, row], chunk, row)
            return Reason(column.name, text if _is_text(text) else None, total, words)

        feature = self._feature_by_column[column_index]
        if column.is_nominal:
            code = int(chunk.table.codes[row, feature - self._layout.categorical_block.start])
            if code >= 0:
                return Reason(column.name, column.categories[code], total)
            value = None if code == MISSING else self._get_raw_value(column_index, input_row)
            return Reason(column.name, value, total, note="unseen" if code == UNSEEN else "")

        encoded = self._get_encoded_value(feature, chunk.table, row)
        if math.isnan(encoded):
            return Reason(column.name, None, total)
        if column.is_invertible:
            return Reason(column.name, column.restore_value(encoded), total)
        return Reason(column.name, self._get_raw_value(column_index, input_row), total)

    def _get_encoded_value(self, feature: int, table: EncodedTable, row: int) -> float:
        """Return the value of a numeric or sparse `feature` in one `row` of `table`."""
        if feature in self._layout.numeric_block:
            return float(table.numeric[row, feature])
        features, values = self._get_sparse_row(table, row)
        return float(values[features == feature].sum())

    def _get_sparse_row(self, table: EncodedTable, row: int) -> tuple[Indices, Floats]:
        """Return the sparse features that are nonzero in one `row` of `table`, and their values."""
        matrix = table.sparse_features
        stored = slice(matrix.indptr[row], matrix.indptr[row + 1])
        return self._layout.sparse_block.start + matrix.indices[stored], matrix.data[stored]

    def _select_words(
        self, column_index: int, contributions: Floats, chunk: ContributionChunk, row: int
    ) -> tuple[tuple[str, float], ...]:
        """Return the top words of one text, from the row's `contributions` of shape (n_inputs,).

        A word's contribution includes those of its stem and of its hash bucket.
        """
        features, _ = self._get_sparse_row(chunk.table, row)
        inputs = self._input_features.searchsorted(features).clip(max=len(self._input_features) - 1)
        is_input = self._input_features[inputs] == features
        inputs = inputs[is_input & (self._column_map.group_indices[inputs] == column_index)]
        sparse_indices = self._input_features[inputs] - self._layout.sparse_block.start
        origins = self._get_term_origins(column_index, chunk.rows.start + row)
        totals = defaultdict[str, float](float)
        for index, contribution in zip(sparse_indices, contributions[inputs].tolist(), strict=True):
            totals[origins[str(self._schema.sparse_features[index].word)].source] += contribution
        return tuple(sorted(totals.items(), key=lambda item: -abs(item[1]))[: self._top])

    def reveal_hashed_words(self, rule: Rule, row: int) -> Rule:
        """Return `rule` with the word of `row` of X in place of each bucket that the row has."""
        clauses = list(rule.clauses)
        for index, clause in enumerate(clauses):
            if clause.relation == "has" and clause.value.startswith(BUCKET_PREFIX):
                column_index = self._schema.column_names.index(clause.subject)
                origins = self._get_term_origins(column_index, row)
                clauses[index] = replace(clause, value=origins[clause.value].term)
        return rule if tuple(clauses) == rule.clauses else replace(rule, clauses=tuple(clauses))

    def _trace_terms(self, column_index: int, row: int) -> dict[str, TermOrigin]:
        """Return `TextColumn.trace_terms` of one text of X."""
        column = self._schema.columns[column_index]
        assert isinstance(column, TextColumn)
        return column.trace_terms(convert_to_text(self._get_raw_value(column_index, row)))

    def _get_raw_value(self, column_index: int, row: int) -> Any:
        """Return one value of X as the user passed it, with NumPy times as Python objects."""
        column = self._get_raw_column(column_index)
        value = column.values[column.inverse[row]]
        if isinstance(value, np.datetime64 | np.timedelta64):
            return value.astype(f"{value.dtype.kind}8[us]").item()
        return value

    def _read_raw_column(self, column_index: int) -> FactorizedColumn:
        """Return the column of X that matches the schema's column at `column_index`."""
        table = adapt_table(self._X)
        index = self._schema.match_columns(table)[column_index]
        assert index is not None
        return table.get_column(index)


def find_top_indices(values: Floats, count: int | None) -> Indices:
    """Return the indices of the `count` largest values, or of all for None, largest first.

    >>> find_top_indices(np.array([1.0, 5.0, 3.0, 5.0]), 3).tolist()
    [1, 3, 2]
    """
    cutoff = np.partition(values, -count)[-count] if count and count < len(values) else -np.inf
    candidates = np.flatnonzero(values >= cutoff)
    return candidates[np.argsort(-values[candidates], kind="stable")[:count]]


def _is_text(value: Any) -> bool:
    """Return whether `value` is a string that is not blank."""
    return isinstance(value, str) and bool(value.strip())


def _format_value(value: Any) -> str:
    """Return a row's value as an explanation prints it."""
    if value is None:
        return "missing"
    if isinstance(value, float):
        return f"{value:.15g}" if value.is_integer() else f"{value:.7g}"
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, str):
        return repr(truncate_text(value, MAX_VALUE_LENGTH))
    return escape_text(value)


def _build_band_matrix(pixel_count: int) -> Floats:
    """Return an indicator matrix of shape (3, pixel_count) for the thirds of an image axis."""
    bands = (np.arange(pixel_count) + 0.5) * REGIONS_PER_SIDE // pixel_count
    return np.asarray(bands == np.arange(REGIONS_PER_SIDE)[:, None], np.float64)
