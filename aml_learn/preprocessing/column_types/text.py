"""Columns of free text."""

from collections import Counter
from collections.abc import Collection
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from aml_learn.preprocessing.adapters import FactorizedColumn, RawTable
from aml_learn.preprocessing.column_types.base import Column
from aml_learn.preprocessing.text import (
    MAX_TEXT_LENGTH,
    STEM_SUFFIX,
    TOKEN,
    convert_to_text,
    extract_terms,
    get_stem,
)
from aml_learn.preprocessing.vocabulary import BUCKET_COUNT, compute_buckets

BUCKET_PREFIX = "#"
"""Precedes a bucket's number in the name of its feature. No word contains it."""
WHOLE_WORDS = "marks"
"""The convention under which words keep their combining marks. Format 2 models lack it."""


class TermOrigin(NamedTuple):
    """Why a text has a feature."""

    term: str
    """A word, a pair or a stem."""
    source: str
    """The word that has the stem, and otherwise `term`."""


class TextColumn(Column):
    """Free text, encoded as one binary sparse feature for each of `words` and `buckets`."""

    kind = "text"
    conventions = (WHOLE_WORDS,)
    is_tokenized = True
    warns_when_dropped = True

    @property
    def is_used(self) -> bool:
        """Whether the column has any feature."""
        return bool(self.term_names)

    @cached_property
    def term_names(self) -> tuple[str, ...]:
        """The name of each feature: `words`, then one such as #123 for each of `buckets`."""
        return (*self.words, *(f"{BUCKET_PREFIX}{bucket}" for bucket in self.buckets))

    @property
    def value_description(self) -> str:
        """The noun for a valid value in error messages."""
        return f"text of up to {MAX_TEXT_LENGTH:,} characters"

    @property
    def relations(self) -> frozenset[str]:
        """The presence and the absence of a word."""
        return frozenset({"has", "lacks"})

    @cached_property
    def _term_indices(self) -> dict[str, int]:
        """The feature index of each of `words`."""
        return {word: index for index, word in enumerate(self.words)}

    @cached_property
    def _bucket_indices(self) -> dict[int, int]:
        """The feature index of each of `buckets`."""
        return {bucket: index for index, bucket in enumerate(self.buckets, len(self.words))}

    def encode(
        self, table: RawTable, index: int, unseen_counts: Counter[str] | None = None
    ) -> csr_array:
        """Return the features of each row, shape (n_rows, len(term_names))."""
        raw = table.get_column(index)
        term_sets = list(map(self._extract_terms, self.read_texts(table, raw)))
        terms = set().union(*term_sets)
        stems = {term: stem for term in terms if (stem := get_stem(term))}
        features = self._find_features(terms.union(stems.values()))
        stem_features = {term: features[stem] for term, stem in stems.items() if stem in features}
        rows = [
            sorted(
                {features[term] for term in row_terms if term in features}
                | {stem_features[term] for term in row_terms if term in stem_features}
            )
            for row_terms in term_sets
        ]
        indptr = np.cumsum([0, *map(len, rows)])
        indices = np.fromiter(chain.from_iterable(rows), np.int32, indptr[-1])
        shape = (len(rows), len(self.term_names))
        return csr_array((np.ones(len(indices)), indices, indptr), shape)[raw.inverse]

    def trace_terms(self, text: str) -> dict[str, TermOrigin]:
        """Return the origin in `text` of each feature that it has, by the feature's name."""
        sources = {term: term for term in sorted(self._extract_terms(text))}
        sources |= {stem: word for word in sources if (stem := get_stem(word))}
        return {
            self.term_names[index]: TermOrigin(term, sources[term])
            for term, index in self._find_features(sources).items()
        }

    def find_implied_terms(self, name: str) -> set[str]:
        """Return the names of the other features that every text with the feature `name` has."""
        if name.startswith(BUCKET_PREFIX) or name.endswith(STEM_SUFFIX):
            return set()
        return self.trace_terms(name).keys() - {name}

    def validate(self) -> None:
        """Raise ValueError unless inference could have given these fields."""
        super().validate()
        if self.unit is None or not all(0 <= bucket < BUCKET_COUNT for bucket in self.buckets):
            raise ValueError(f"column {self.name!r} has a null unit, or a bucket out of range")

    def _extract_terms(self, text: str) -> set[str]:
        """Return the words and pairs of `text`, split as in training."""
        return extract_terms(text, None if self.convention == WHOLE_WORDS else TOKEN)

    def _find_features(self, terms: Collection[str]) -> dict[str, int]:
        """Return the feature index of each of `terms` that is stored or has a used bucket."""
        stored, by_bucket = self._term_indices, self._bucket_indices
        hashed = [term for term in terms if term not in stored] if by_bucket else []
        buckets = zip(hashed, compute_buckets(hashed, self.salt), strict=True)
        features = {term: by_bucket[bucket] for term, bucket in buckets if bucket in by_bucket}
        return features | {term: stored[term] for term in terms if term in stored}

    def read_texts(self, table: RawTable, raw: FactorizedColumn) -> list[str]:
        """Return each of `raw.values` as text. Raises ValueError for one that is too long."""
        return table.map_values(raw, convert_to_text, self.name, self.value_description)
