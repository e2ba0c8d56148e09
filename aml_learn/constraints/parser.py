"""A recursive descent parser for the rules of `aml_learn.constraints.grammar`.

>>> print(parse_rule("If width (cm) ≤ 0.8 and (soil = 'sand and clay' or missing) then setosa"))
if width (cm) <= 0.8 and (soil is 'sand and clay' or missing) then setosa
>>> parse_rule("if age < then no")
Traceback (most recent call last):
ValueError: expected a value at character 10 of the rule: if age < ⟨here⟩then no
"""

import re
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from aml_learn.constraints.grammar import (
    BANDWIDTH_OPENING,
    BANDWIDTH_TERMINATOR,
    CLASS_TERMINATOR,
    EQUALITY_RELATIONS,
    NAME_TERMINATOR,
    PROBABILITY_OPENING,
    PROBABILITY_TERMINATOR,
    RELATION_PATTERN,
    SUPPORT_SUFFIX,
    VALUE_TERMINATOR,
    Clause,
    Outcome,
    ProbabilityOutcome,
    Statement,
    UnquotedText,
    escape_text,
)

MAX_RULE_COUNT = 1000
MAX_RULE_LENGTH = 100_000
# The characters of the rule that an error shows on each side of its position.
CONTEXT_BEFORE_ERROR = 60
CONTEXT_AFTER_ERROR = 40

RELATION_ALIASES = {"≤": "<=", "≥": ">=", "=": "is", "==": "is", "!=": "is not", "≠": "is not"}
BOUND_RELATIONS = ("<=", ">=", "is")
ORDER_RELATIONS = ("<", "<=", ">", ">=")

_QUOTED_TEXT = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""", re.DOTALL)
_ESCAPE_SEQUENCE = re.compile(r"""\\([\\'"nrt]|x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})""")
_CONTROL_CHARACTERS = {"n": "\n", "r": "\r", "t": "\t"}


def parse_rule(text: str, is_regression: bool = False, *, is_claim: bool = False) -> Statement:
    """Return the syntax tree of the rule `text`, with every value left as text.

    The outcomes are bounds on a number if `is_regression`, and otherwise classes. A claim, which is
    a rule to prove, may also bound a class's probability.
    """
    if not isinstance(text, str):
        raise TypeError(f"a rule must be text, such as 'if age < 18 then no', not {text!r}")
    if len(text) > MAX_RULE_LENGTH:
        raise ValueError(
            f"a rule may have at most {MAX_RULE_LENGTH:,} characters, but one has {len(text):,}"
        )
    return _Parser(SUPPORT_SUFFIX.sub("", text).rstrip()).parse_statement(is_regression, is_claim)


def split_rule_texts(knowledge: Any) -> list[str]:
    """Return the rules of `knowledge`, which is None, a list, or text with a rule on each line.

    In text, a line that starts with # is a comment.
    """
    if knowledge is None:
        return []
    if isinstance(knowledge, str):
        lines = map(str.strip, knowledge.split("\n"))
        knowledge = [line for line in lines if line and not line.startswith("#")]
    if not isinstance(knowledge, list | tuple | np.ndarray):
        raise TypeError(f"knowledge must be a list of rules, not {type(knowledge).__name__}")
    if len(knowledge) > MAX_RULE_COUNT:
        raise ValueError(
            f"knowledge may have at most {MAX_RULE_COUNT:,} rules, but has {len(knowledge):,}"
        )
    return list(knowledge)


def collect_mentioned_values(knowledge: Any, is_regression: bool) -> dict[str, set[str]]:
    """Return the values that the rules of `knowledge` mention, by column name.

    The schema must keep these even where training alone would drop them.
    """
    values_by_column: dict[str, set[str]] = {}
    for text in split_rule_texts(knowledge):
        for clause in parse_rule(text, is_regression).clauses:
            values_by_column.setdefault(clause.subject, set()).add(str(clause.value))
    return values_by_column


class _Parser:
    """A rule's text and a position in it, which is never on whitespace."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._move_to(0)

    def parse_statement(self, is_regression: bool, is_claim: bool) -> Statement:
        """Parse the whole text as one rule."""
        if not self._accept_keyword("if"):
            raise self._make_error('"if"')
        is_unconditional = self._accept_keyword(r"anything(?=\s+then\s)")
        clauses = () if is_unconditional else self._parse_conjunction(self._parse_clause)
        if not self._accept_keyword("then"):
            raise self._make_error('"and" or "then"')
        outcomes = self._parse_conjunction(lambda: self._parse_outcome(is_regression, is_claim))
        if self._position < len(self._text):
            raise self._make_error('"and" or the end')
        return Statement(clauses, outcomes)

    def _parse_conjunction[T](self, parse_item: Callable[[], T]) -> tuple[T, ...]:
        """Parse one or more items that are joined by "and"."""
        items = [parse_item()]
        while self._accept_keyword("and"):
            items.append(parse_item())
        return tuple(items)

    def _parse_clause(self) -> Clause:
        """Parse a test, with its optional parentheses and "or missing"."""
        # This cannot be part of a name, since one that starts with a parenthesis is quoted.
        is_parenthesized = self._accept_symbol("(")
        clause = self._parse_test(is_parenthesized)
        if self._accept_keyword(r"or\s+missing"):
            clause = replace(clause, or_missing=True)
        if is_parenthesized and not self._accept_symbol(")"):
            raise self._make_error('"or missing" or ")"')
        return clause

    def _parse_test(self, is_parenthesized: bool) -> Clause:
        """Parse a column name, a relation, a value and an optional width."""
        subject = str(self._parse_phrase(NAME_TERMINATOR, "a column"))
        if (relation := self._accept_relation()) is None:
            raise self._make_error("one of <, <=, >, >=, is, is not, has or lacks")
        value = self._parse_phrase(VALUE_TERMINATOR, "a value", is_parenthesized)
        is_missing_keyword = isinstance(value, UnquotedText) and value.lower() == "missing"
        if relation in EQUALITY_RELATIONS and is_missing_keyword:
            return Clause(subject, f"{relation} missing", None)
        return Clause(subject, relation, value, width=self._parse_width(is_parenthesized))

    def _parse_width(self, is_parenthesized: bool) -> str | None:
        """Parse the bandwidth of a smooth threshold, or return None if none follows."""
        if self._accept_symbol("±"):
            return self._parse_phrase(VALUE_TERMINATOR, "a bandwidth", is_parenthesized)
        if not self._accept_keyword(BANDWIDTH_OPENING):
            return None
        width = self._parse_phrase(BANDWIDTH_TERMINATOR, "a bandwidth")
        if not self._accept_symbol(")"):
            raise self._make_error('")"')
        return width

    def _parse_outcome(self, is_regression: bool, is_claim: bool) -> Outcome | ProbabilityOutcome:
        """Parse one outcome, of the form that `parse_rule` describes."""
        if is_regression:
            return self._parse_bound()
        if not (is_claim and self._accept_keyword(PROBABILITY_OPENING)):
            return self._parse_class_outcome()
        label = str(self._parse_phrase(PROBABILITY_TERMINATOR, "a class"))
        relation = self._parse_relation(ORDER_RELATIONS, "<, <=, > or >= and a number")
        return ProbabilityOutcome(label, relation, self._parse_phrase(VALUE_TERMINATOR, "a number"))

    def _parse_class_outcome(self) -> Outcome:
        """Parse a class, perhaps negated, and perhaps after the target's name."""
        is_negated, target = self._accept_keyword("not"), None
        label = self._parse_phrase(CLASS_TERMINATOR, "a class")
        if not is_negated and self._accept_keyword("is"):
            target = str(label)
            is_negated = self._accept_keyword(r"not|less\s+likely\s+to\s+be")
            if not is_negated:
                self._accept_keyword(r"more\s+likely\s+to\s+be")
            label = self._parse_phrase(CLASS_TERMINATOR, "a class")
        return Outcome("is not" if is_negated else "is", str(label), target)

    def _parse_bound(self) -> Outcome:
        """Parse a bound on a numeric target, perhaps after the target's name."""
        target = None
        if not RELATION_PATTERN.match(self._text, self._position):
            target = str(self._parse_phrase(NAME_TERMINATOR, "a bound, such as price <= 100,"))
        relation = self._parse_relation(BOUND_RELATIONS, "one of <=, >= or is")
        return Outcome(relation, self._parse_phrase(VALUE_TERMINATOR, "a number"), target)

    def _parse_relation(self, relations: tuple[str, ...], expected: str) -> str:
        """Parse one of `relations`, which `expected` describes in an error."""
        relation_position = self._position
        relation = self._accept_relation()
        if relation is None or relation not in relations:
            self._move_to(relation_position)
            raise self._make_error(expected)
        return relation

    def _parse_phrase(
        self, terminator: re.Pattern[str], expected: str, is_parenthesized: bool = False
    ) -> str:
        """Parse quoted text, or else everything before `terminator` as `UnquotedText`.

        `expected` describes the phrase in an error. If `is_parenthesized`, the clause's closing
        parenthesis is not part of the phrase.
        """
        if self._text.startswith(("'", '"'), self._position):
            if not (quoted := _QUOTED_TEXT.match(self._text, self._position)):
                raise self._make_error("a closing quote for the one")
            self._move_to(quoted.end())
            return _ESCAPE_SEQUENCE.sub(_decode_escape_sequence, quoted[0][1:-1])
        match = terminator.search(self._text, self._position)
        assert match is not None, "every terminator matches the end of the text"
        phrase = self._text[self._position : match.start()].rstrip()
        if is_parenthesized and match[0].lower() in ("and", "then", ""):
            phrase = phrase.removesuffix(")").rstrip()
        if not phrase:
            raise self._make_error(expected)
        self._move_to(self._position + len(phrase))
        return UnquotedText(phrase)

    def _accept_relation(self) -> str | None:
        """Consume a relation and return its canonical form, or return None if there is none."""
        if not (match := RELATION_PATTERN.match(self._text, self._position)):
            return None
        self._move_to(match.end())
        return RELATION_ALIASES.get(match[0], " ".join(match[0].lower().split()))

    def _accept_keyword(self, pattern: str) -> bool:
        """Consume whole words that match `pattern` in any case, and return whether they did."""
        match = re.compile(rf"(?i)(?:{pattern})(?![^\s'\"()])").match(self._text, self._position)
        if match:
            self._move_to(match.end())
        return bool(match)

    def _accept_symbol(self, symbol: str) -> bool:
        """Consume `symbol` if it comes next, and return whether it did."""
        is_next = self._text.startswith(symbol, self._position)
        if is_next:
            self._move_to(self._position + len(symbol))
        return is_next

    def _move_to(self, position: int) -> None:
        """Move to the first character from `position` on that is not whitespace."""
        while self._text[position : position + 1].isspace():
            position += 1
        self._position = position

    def _make_error(self, expected: str) -> ValueError:
        """Return an error that says what was `expected`, and marks the current position."""
        before = self._text[: self._position][-CONTEXT_BEFORE_ERROR:]
        after = self._text[self._position :][:CONTEXT_AFTER_ERROR]
        context = escape_text(f"{before}⟨here⟩{after}")
        return ValueError(
            f"expected {expected} at character {self._position + 1} of the rule: {context}"
        )


def _decode_escape_sequence(match: re.Match[str]) -> str:
    """Return the character that a backslash escape stands for, or the escape if there is none."""
    sequence = match[1]
    if len(sequence) == 1:
        return _CONTROL_CHARACTERS.get(sequence, sequence)
    code_point = int(sequence[1:], 16)
    return chr(code_point) if code_point <= sys.maxunicode else match[0]
