"""Theories as JSON. `Theory.load` and `Theory.save` read and write this format.

    {"constants": [names], "positive": [[L, R], ...], "negative": [...], "soft_negative": [...]}

L and R list constants by index or by name. Unnamed constants are given as a count, and
"chains" lists any chains, each from the bottom up. Only "constants" is required.

>>> parse_theory('{"constants": ["wet", "rain"], "positive": [[["wet"], ["rain"]]]}')["positive"]
[[['wet'], ['rain']]]
"""

from collections.abc import Sequence
from typing import Any

from aml_ref.algebra import Duple
from aml_ref.theories.json_format import check_object, encode_signature, format_object, parse_json
from aml_ref.theories.signature import Signature

LIST_KEYS = ("positive", "negative", "soft_positive", "soft_negative", "chains")


def parse_theory(content: str | bytes) -> dict[str, Any]:
    """Return the keyword arguments for `Theory`, which validates the duples.

    >>> parse_theory('{"constants": 2, "soft_negative": [[[0], [1]]]}')
    {'constants': 2, 'soft': [[[0], [1]]]}
    """
    fields: dict[str, Any] = parse_json(content)
    check_object("a theory", fields, LIST_KEYS)
    if fields.pop("soft_positive", None):
        raise ValueError('"soft_positive" must be empty: only negative duples can be soft')
    fields["soft"] = fields.pop("soft_negative", [])
    return fields


def format_theory(
    signature: Signature,
    positive: Sequence[Duple],
    negative: Sequence[Duple],
    soft: Sequence[Duple],
) -> str:
    """Return the JSON of a theory with these constants and duples.

    >>> format_theory(Signature(["a", "b"]), [Duple(frozenset({0}), frozenset({1}))], [], [])
    '{"constants":["a","b"],"positive":[[[0],[1]]],"negative":[],"soft_positive":[],...}'
    """
    duples_by_key = {
        "positive": positive,
        "negative": negative,
        "soft_positive": [],
        "soft_negative": soft,
    }
    fields = encode_signature(signature)
    for key, duples in duples_by_key.items():
        fields[key] = [[sorted(left), sorted(right)] for left, right in duples]
    return format_object(fields)
