"""A printed rule parses back to itself, and a syntax error is reported with its position."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from aml_learn.constraints.grammar import Clause, Outcome, Statement
from aml_learn.constraints.parser import parse_rule

TOKENS = [
    *"ab1 ()'\"\\<>=!±≤\n\x1b",
    "and",
    "or",
    "is",
    "not",
    "then",
    "has",
    "missing",
    "anything",
]
TEXTS = st.lists(st.sampled_from(TOKENS), max_size=5).map("".join) | st.text(max_size=5)
RELATIONS = st.sampled_from(["<", "<=", ">", ">=", "is", "is not", "has", "lacks"])
MISSING_CLAUSES = st.builds(
    Clause, TEXTS, st.sampled_from(["is missing", "is not missing"]), st.none()
)
VALUE_CLAUSES = st.builds(Clause, TEXTS, RELATIONS, TEXTS, st.booleans(), st.none() | st.just("2"))
OUTCOMES = st.builds(Outcome, st.sampled_from(["is", "is not"]), TEXTS, st.none() | TEXTS)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(VALUE_CLAUSES | MISSING_CLAUSES, max_size=3),
    st.lists(OUTCOMES, min_size=1, max_size=2),
)
def test_any_printed_rule_parses_back_to_itself(clauses, outcomes):
    statement = Statement(tuple(clauses), tuple(outcomes))
    assert parse_rule(str(statement)) == statement


@pytest.mark.parametrize(
    ("written", "printed"),
    [
        ("IF age<18 THEN NOT ok", "if age < 18 then not ok"),
        ("if (a != 1) and b == x y then >50K", "if a is not 1 and b is x y then >50K"),
        ("if a ≥ -1e3 or missing then y is not 1", "if (a >= -1e3 or missing) then y is not 1"),
        (
            "if(a > 1 ± 0.5 or missing)  then b",
            "if (a > 1 (smoothing bandwidth 0.5) or missing) then b",
        ),
        (
            "if (a>1 (Smoothing  bandwidth 2 days)) then b",
            "if a > 1 (smoothing bandwidth 2 days) then b",
        ),
        ("if text has 'no refund' then b", 'if text has "no refund" then b'),
        ("if a is 'missing' and b is Missing then c", "if a is 'missing' and b is missing then c"),
        ("if a > 1 then not b  [1,200 training rows, wrong on 3]", "if a > 1 then not b"),
        (
            "if a > 1 then y is less likely to be b [1 training row: all]",
            "if a > 1 then y is not b",
        ),
        ("if a > 1 then y is more likely to be b", "if a > 1 then y is b"),
        ("if island is android then notable", "if island is android then notable"),
    ],
)
def test_alternative_syntax_prints_in_canonical_form(written, printed):
    assert str(parse_rule(written)) == printed


def test_a_regression_outcome_is_an_inclusive_bound():
    text = "if anything then price >= 0 and <= 1e6 and price is 5"
    assert str(parse_rule(text, is_regression=True)) == text
    with pytest.raises(ValueError, match="expected one of <=, >= or is at character 21"):
        parse_rule("if a > 1 then price < 5", is_regression=True)


@pytest.mark.parametrize(
    ("text", "expected", "position"),
    [
        ("", '"if"', 1),
        ("age < 18 then no", '"if"', 1),
        ("if < 18 then no", "a column", 4),
        ("if age < then no", "a value", 10),
        ("if age < 18", '"and" or "then"', 12),
        ("if age < 18 or age > 70 then no", '"and" or "then"', 13),
        ("if age < 18 then", "a class", 17),
        ("if age < 18 then a or b", '"and" or the end', 20),
        ("if (age < 18 then no", '"or missing" or "\\)"', 14),
        ("if a is 'b then no", "a closing quote for the one", 9),
    ],
)
def test_a_syntax_error_is_reported_with_its_position(text, expected, position):
    with pytest.raises(ValueError, match=f"expected {expected} at character {position} "):
        parse_rule(text)


def test_a_rule_must_be_text_of_limited_length():
    with pytest.raises(TypeError, match="must be text"):
        parse_rule(5)
    with pytest.raises(ValueError, match="100,000 characters"):
        parse_rule("if a is " + "b " * 60_000)
