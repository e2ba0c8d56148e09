"""Choose which terms of a text column a model file stores as text, and which as hash buckets.

A word is stored as text only if it is on the word list, or is frequent and mostly in lower case.
"""

import functools
import gzip
import hashlib
import zlib
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from aml_learn.preprocessing.categories import sort_by_frequency
from aml_learn.preprocessing.privacy import PERSONAL_VALUE
from aml_learn.preprocessing.text import STEM_LENGTH, extract_terms, get_stem, list_cased_words

MAX_VOCABULARY_SIZE = 20_000
"""The limit on the stored terms, and that on the used buckets."""
MIN_STORED_COUNT = 3
"""The number of texts that must contain a term that is stored as text."""
MIN_UNVERIFIED_COUNT, MIN_UNVERIFIED_ENGLISH_COUNT = 10, 20
"""The same for a word that is not on the list. In English, such a word is more likely a name."""
MIN_HASHED_COUNT = 2
"""The same for a hashed term that is longer than a stem. A rarer word counts by its stem."""
MAX_STEM_DOMINANCE = 0.9
"""A stem is not used if one word has this fraction of its occurrences."""
BUCKET_COUNT = 2**16
SALT_BYTES = 8


class Vocabulary(NamedTuple):
    """The fields of a `TextColumn` that training determines."""

    words: tuple[str, ...]
    buckets: tuple[int, ...] = ()
    salt: str = ""


def build_vocabulary(
    texts: Sequence[str], required_terms: Collection[str], *, uses_hashing: bool
) -> Vocabulary:
    """Return the vocabulary of the sorted distinct `texts`. It has stems only with hashing.

    Those of `required_terms` that occur are stored as text, however rare they are.
    """
    term_sets = list(map(extract_terms, texts))
    counts = Counter(chain.from_iterable(term_sets))
    readable_words = _select_readable_words(texts, counts)
    readable_terms = [
        term
        for term, count in counts.items()
        if count >= MIN_STORED_COUNT and readable_words.issuperset(term.split())
    ]
    stored = set(sort_by_frequency(readable_terms, counts)[:MAX_VOCABULARY_SIZE])
    stored |= counts.keys() & {" ".join(term.lower().split()) for term in required_terms}
    if not uses_hashing:
        return Vocabulary(tuple(sorted(stored)))

    stem_counts = _count_stems(counts)
    stored |= stem_counts.keys() & map(get_stem, stored)
    hashed_counts = stem_counts + Counter(
        {
            term: count
            for term, count in counts.items()
            if count >= MIN_HASHED_COUNT or len(term) < STEM_LENGTH
        }
    )
    # A salt from the data differs between models, and keeps training reproducible.
    content = "\n".join(texts).encode(errors="surrogatepass")
    salt = hashlib.blake2b(content, digest_size=SALT_BYTES).hexdigest()
    hashed_terms = sorted(hashed_counts.keys() - stored)
    bucket_counts: Counter[int] = Counter()
    for term, bucket in zip(hashed_terms, compute_buckets(hashed_terms, salt), strict=True):
        bucket_counts[bucket] += hashed_counts[term]
    buckets = sorted(bucket for bucket, _ in bucket_counts.most_common(MAX_VOCABULARY_SIZE))
    return Vocabulary(tuple(sorted(stored)), tuple(buckets), salt)


def compute_buckets(terms: Iterable[str], salt: str) -> list[int]:
    """Return the hash bucket of each of `terms`, from 0 to BUCKET_COUNT - 1.

    scikit-learn's hash function would add its import time to every `aml predict`.
    """
    seed = zlib.crc32(salt.encode())
    return [zlib.crc32(term.encode(), seed) % BUCKET_COUNT for term in terms]


@functools.cache
def load_english_words() -> frozenset[str]:
    """Return the bundled list of common English words. english.LICENSE gives its source."""
    compressed = Path(__file__).with_name("english.txt.gz").read_bytes()
    return frozenset(gzip.decompress(compressed).decode().split())


def _select_readable_words(texts: Sequence[str], counts: Counter[str]) -> set[str]:
    """Return the words that may be stored. `counts` has the number of `texts` with each term."""
    word_counts = Counter({term: count for term, count in counts.items() if " " not in term})
    dictionary_words = word_counts.keys() & load_english_words()
    is_english = 2 * sum(word_counts[word] for word in dictionary_words) > word_counts.total()
    min_count = MIN_UNVERIFIED_ENGLISH_COUNT if is_english else MIN_UNVERIFIED_COUNT
    # "mrs okafor" does not count as a use in lower case.
    cased_words = (set(list_cased_words(PERSONAL_VALUE.sub(" ", text))) for text in texts)
    cased_counts = Counter(chain.from_iterable(cased_words))
    return dictionary_words | {
        word
        for word, count in word_counts.items()
        if count >= min_count and (word == word.upper() or 2 * cased_counts[word] > count)
    }


def _count_stems(counts: Counter[str]) -> Counter[str]:
    """Return the total count of the words of each stem, unless it would only repeat one word."""
    word_counts = defaultdict[str, list[int]](list)
    for term, count in counts.items():
        if stem := get_stem(term):
            word_counts[stem].append(count)
    return Counter(
        {
            stem: sum(values)
            for stem, values in word_counts.items()
            if max(values) < max(MIN_HASHED_COUNT, MAX_STEM_DOMINANCE * sum(values))
        }
    )
