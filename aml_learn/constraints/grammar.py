"""The syntax tree of a rule, and how it is printed. One grammar serves printing and parsing.

    rule     = "if" (clause {"and" clause} | "anything") "then" outcome {"and" outcome}
    clause   = test | "(" test "or missing" ")"
    test     = NAME relation VALUE [width] | NAME "is" ["not"] "missing"
    width    = "(smoothing bandwidth" WIDTH ")" | "±" WIDTH
    relation = "<" | "<=" | ">" | ">=" | "is" | "is not" | "has" | "lacks"
    outcome  = [TARGET "is"] ["not"] CLASS | TARGET "is" ("more" | "less") "likely to be" CLASS
             | [TARGET] ("<=" | ">=" | "is") NUMBER
             | "probability of" CLASS ("<" | "<=" | ">" | ">=") NUMBER

A name or a value may have several words. It needs quotes only if it would otherwise be ambiguous.
"""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

EQUALITY_RELATIONS = ("is", "is not")
TEXT_RELATIONS = ("has", "lacks")
QUOTING_CACHE_SIZE = 4096
"""Explanations quote the same few names and labels in every row."""

_KEYWORD_END = r"(?![^\s'\")])"
_OPERATOR = r"[<>=!]=|[<>=≤≥≠]"
RELATION_PATTERN = re.compile(rf"(?i){_OPERATOR}|(?:is\s+not|is|has|lacks){_KEYWORD_END}")
BANDWIDTH_OPENING = r"\(smoothing\s+bandwidth(?=\s)"

# What ends an unquoted column name, value or class. Each also matches the end of the text.
NAME_TERMINATOR = re.compile(rf"(?i){_OPERATOR}|(?<!\S)(?:is|has|lacks|and|then){_KEYWORD_END}|\Z")
VALUE_TERMINATOR = re.compile(rf"(?i)±|{BANDWIDTH_OPENING}|(?<!\S)(?:and|or|then){_KEYWORD_END}|\Z")
BANDWIDTH_TERMINATOR = re.compile(r"\)|\Z")
CLASS_TERMINATOR = re.compile(rf"(?i)(?<!\S)(?:and|or|is){_KEYWORD_END}|\Z")
PROBABILITY_TERMINATOR = re.compile(r"(?i)(?:[<>]=?|[≤≥])(?=\s*[-+.\d][^\s<>]*(?:\s+and\s|\Z))|\Z")
"""Ends a class at the relation before a bound, so that a class such as >50K needs no quotes."""
PROBABILITY_OPENING = r"probability\s+of(?=\s.*[<>≤≥])"

SUPPORT_SUFFIX = re.compile(r"(?<=\s)\[[\d,]+ training rows?\b.*\]\s*\Z")
"""The note on training rows that follows a printed rule, and that the parser ignores."""
_AMBIGUOUS_START = re.compile(r"(?i)['\"(]|(?:not|\w+\s+likely)(?![^\s'\"()])|\Z")


class UnquotedText(str):
    """A value that was written without quotes. Only its column's type determines its meaning."""


@dataclass(frozen=True)
class Clause:
    """One test of a row.

    Attributes
    ----------
    subject : str
        A column's name, or the description of a projection, a pixel or an image feature.
    relation : str
        One of <, <=, >, >=, "is", "is not", "has", "lacks", "is missing" and "is not missing".
    value : object
        The model's exact threshold in the column's units, a category, a word, or None.
    or_missing : bool
        Whether a missing value passes the test too.
    width : object
        For a smooth threshold, the distance within which the clause goes from false to true.

    Examples
    --------
    >>> print(Clause("age", ">", 17.5, or_missing=True), Clause("review", "has", "refund"))
    (age > 17.5 or missing) review has "refund"
    """

    subject: str
    relation: str
    value: Any
    or_missing: bool = False
    width: Any = None

    def __str__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        """The printed form, cached because explaining many rows prints each clause many times."""
        test = f"{format_column_name(self.subject)} {self.relation}"
        if self.value is None:
            return test
        value = _format_value(self.value)
        if self.relation in TEXT_RELATIONS and value == f"'{self.value}'" and '"' not in value:
            value = f'"{self.value}"'
        test += f" {value}"
        if self.width is not None:
            test += f" (smoothing bandwidth {_format_value(self.width)})"
        return f"({test} or missing)" if self.or_missing else test


class Outcome(NamedTuple):
    """What a rule says of the target: "is" or "is not" a class, or <=, >= or "is" a number."""

    relation: str
    value: Any
    target: str | None = None

    def __str__(self) -> str:
        is_equality = self.relation in EQUALITY_RELATIONS
        value = format_class_label(self.value) if is_equality else _format_value(self.value)
        if self.target is not None:
            return f"{format_column_name(self.target)} {self.relation} {value}"
        if is_equality:
            return value if self.relation == "is" else f"not {value}"
        return f"{self.relation} {value}"


class ProbabilityOutcome(NamedTuple):
    """A bound on the probability of the class `label`, where `relation` is <, <=, > or >=."""

    label: str
    relation: str
    value: str

    def __str__(self) -> str:
        return f"probability of {format_class_label(self.label)} {self.relation} {self.value}"


class Statement(NamedTuple):
    """A whole rule: a row that passes all of `clauses` has all of `outcomes`."""

    clauses: tuple[Clause, ...]
    outcomes: tuple[Outcome | ProbabilityOutcome, ...]

    def __str__(self) -> str:
        premise = " and ".join(map(str, self.clauses)) or "anything"
        return f"if {premise} then {' and '.join(map(str, self.outcomes))}"


def escape_text(text: object) -> str:
    """Return `text` as a string, quoted and escaped if it is blank or has control characters."""
    text = str(text)
    return text if text.isprintable() and text.strip() else repr(text)


def format_column_name(name: str) -> str:
    """Return `name` as it is written in a rule, quoted only if necessary.

    >>> print(*map(format_column_name, ["loan size", "has car", "age>30"]))
    loan size 'has car' 'age>30'
    """
    return _quote_if_ambiguous(name, NAME_TERMINATOR, CLASS_TERMINATOR)


def format_class_label(label: object) -> str:
    """Return `label` as it is written in a rule, quoted only if necessary.

    >>> print(format_class_label(">50K"), format_class_label("not sure"))
    >50K 'not sure'
    """
    return _quote_if_ambiguous(str(label), CLASS_TERMINATOR)


@lru_cache(maxsize=QUOTING_CACHE_SIZE)
def _quote_if_ambiguous(text: str, *terminators: re.Pattern[str]) -> str:
    """Return `text` unchanged if the parser would read exactly it back, and otherwise quoted."""
    matches = (terminator.search(text) for terminator in terminators)
    is_ambiguous = (
        any(match and match[0] for match in matches)
        or _AMBIGUOUS_START.match(text)
        or SUPPORT_SUFFIX.search(f" {text}")
        or not text.isprintable()
        or text != text.strip()
    )
    return repr(text) if is_ambiguous else text


def _format_value(value: Any) -> str:
    """Return a category or a word in quotes, and a number without a trailing ".0"."""
    if isinstance(value, str) and not isinstance(value, UnquotedText):
        return repr(value)
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
