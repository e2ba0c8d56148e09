"""How release 0.2.0 chose the words of a text column. They determine a checkpoint's hash."""

import re
from collections import Counter
from collections.abc import Collection, Sequence, Set
from dataclasses import replace
from itertools import chain

from aml_learn.preprocessing import FactorizedColumn, RawTable, TextColumn
from aml_learn.preprocessing.categories import sort_by_frequency
from aml_learn.preprocessing.privacy import STREET_ADDRESS, TITLED_NAME
from aml_learn.preprocessing.text import TOKEN, extract_terms
from aml_learn.preprocessing.type_inference.unordered import InferredColumn, infer_unordered_column
from aml_learn.preprocessing.vocabulary import load_english_words

MAX_VOCABULARY_SIZE = 20_000
MIN_ORDINARY_COUNT = 3
MIN_UNVERIFIED_COUNT = 10
MIN_UNVERIFIED_ENGLISH_COUNT = 20
LANGUAGE_SAMPLE_SIZE = 200
REDACTION = " @ "

_END_OF_CYRILLIC = 0x530
_UPPERCASE = "[" + "".join(filter(str.isupper, map(chr, range(_END_OF_CYRILLIC)))) + "]"
_CAPITALIZED = rf"\b{_UPPERCASE}(?!{_UPPERCASE})\w+"
_INSIDE_SENTENCE = r"(?<=[\w,;:(&'’] |.['’(])"
_NAME_OR_ADDRESS = (
    rf"(?i:{TITLED_NAME}|{STREET_ADDRESS})"
    rf"|{_CAPITALIZED}(?:[ -]{_CAPITALIZED})+|{_INSIDE_SENTENCE}{_CAPITALIZED}"
)
_GERMAN_STOP_WORD = re.compile(r"(?i)\b(und|nicht|der|das|ist|ich|sehr|eine?)\b")
_GERMAN_ARTICLE = r"d(?:er|ie|as|e[mns])|[mk]?ein(?:e[mnrs]?)?|[aiu]m|zu[mr]|vom|beim"
_GERMAN_NOUN_PHRASE = (
    rf"\b(?i:{_GERMAN_ARTICLE}) (?:[a-zäöüß]+e[mnrs]? )?{_CAPITALIZED}\b(?![ -]{_UPPERCASE})"
)


def use_format_2_vocabulary(table: RawTable) -> RawTable:
    """Return a copy of `table` whose text columns get the words that release 0.2.0 stored."""
    return table.with_overrides(replace(table.overrides, infer_unordered_column=_infer_column))


def _infer_column(
    table: RawTable,
    index: int,
    name: str,
    raw: FactorizedColumn,
    required_values: Collection[str] | None,
) -> InferredColumn:
    """Return the result of `infer_unordered_column`, with the earlier words for a text."""
    inferred = infer_unordered_column(table, index, name, raw, required_values)
    if not isinstance(inferred.column, TextColumn):
        return inferred
    texts = sorted(set(inferred.column.read_texts(table, raw)))
    return InferredColumn(TextColumn(name, words=_select_words(texts)))


def _select_words(texts: Sequence[str]) -> tuple[str, ...]:
    """Return the most frequent terms of the distinct `texts` that are not names, sorted."""
    redacted_texts = _redact_names(texts)
    ordinary_words, min_unverified_count = _find_ordinary_words(texts, redacted_texts)

    def is_ordinary(term: str) -> bool:
        return len(term) == 1 or all(
            word in ordinary_words or word.isdecimal() for word in term.split()
        )

    counts = Counter(chain.from_iterable(extract_terms(text, TOKEN) for text in redacted_texts))
    terms = [
        term
        for term, count in counts.items()
        if count >= min_unverified_count or (count >= MIN_ORDINARY_COUNT and is_ordinary(term))
    ]
    return tuple(sorted(sort_by_frequency(terms, counts)[:MAX_VOCABULARY_SIZE]))


def _redact_names(texts: Sequence[str]) -> list[str]:
    """Replace each street address, and each word that is capitalized as a name, by REDACTION."""
    name_or_address, capitalized = re.compile(_NAME_OR_ADDRESS), re.compile(_CAPITALIZED)
    english_words = load_english_words()
    # German capitalizes every noun. After an article, it is seldom a name.
    if 2 * sum(bool(_GERMAN_STOP_WORD.search(text)) for text in texts) > len(texts):
        texts = [
            re.sub(_GERMAN_NOUN_PHRASE, lambda match: match[0].lower(), text) for text in texts
        ]
    # The remaining capitalized words start sentences, so only the word list can clear them.
    return [
        capitalized.sub(
            lambda match: match[0] if match[0].lower() in english_words else REDACTION,
            name_or_address.sub(REDACTION, text),
        )
        for text in texts
    ]


def _find_ordinary_words(
    texts: Sequence[str], redacted_texts: Sequence[str]
) -> tuple[Set[str], int]:
    """Return the words that are known not to be names, and the count that others need.

    The words are the list for English. For another language they are those that are in lower
    case in a text that uses capitals.
    """
    sample = texts[:: len(texts) // LANGUAGE_SAMPLE_SIZE + 1]
    tokens, english_words = TOKEN.findall(" ".join(sample).lower()), load_english_words()
    if 2 * sum(token in english_words for token in tokens) > len(tokens):
        return english_words, MIN_UNVERIFIED_ENGLISH_COUNT
    words = {
        word
        for text, redacted in zip(texts, redacted_texts, strict=True)
        if text != text.lower()
        for word in TOKEN.findall(redacted)
        if word.islower()
    }
    return words, MIN_UNVERIFIED_COUNT
