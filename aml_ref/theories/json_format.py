"""The JSON that theory files and model files share: strict parsing, and the signature's keys.

>>> format_object(encode_signature(Signature(["a", "b", "c"], chains=[["c", "a"]])))
'{"constants":["a","b","c"],"chains":[[2,0]]}'
"""

import json
import reprlib
from collections import Counter
from collections.abc import Collection
from typing import Any

from aml_ref.theories.signature import Signature


def parse_json(content: str | bytes) -> Any:
    """Return the JSON value in `content`. Invalid JSON or a duplicate key raises `ValueError`.

    >>> parse_json('{"chains": [], "chains": []}')
    Traceback (most recent call last):
    ValueError: the key 'chains' appears twice
    """
    try:
        return json.loads(content, object_pairs_hook=_reject_duplicate_keys)
    except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"not valid JSON: {error}") from None


def check_object(
    name: str, fields: Any, list_keys: Collection[str], other_keys: Collection[str] = ()
) -> None:
    """Raise `ValueError` unless `fields` is an object with "constants" and only the given keys.

    An unknown key is an error because a misspelled one would silently omit data.

    >>> check_object("a theory", {"constants": 2, "negatives": []}, ["positive", "negative"])
    Traceback (most recent call last):
    ValueError: unknown key 'negatives'; a theory has constants, positive, negative
    """
    if not isinstance(fields, dict) or not isinstance(fields.get("constants"), list | int):
        raise ValueError(f'{name} is a JSON object whose "constants" are names or a count')
    known_keys = [*other_keys, "constants", *list_keys]
    for key, value in fields.items():
        if key not in known_keys:
            raise ValueError(f"unknown key {key!r}; {name} has {', '.join(known_keys)}")
        if key in list_keys and not isinstance(value, list):
            raise ValueError(f'"{key}" must be a list, not {reprlib.repr(value)}')


def encode_signature(signature: Signature) -> dict[str, object]:
    """Return the "constants" of `signature`, and its "chains" if any has two constants or more."""
    fields: dict[str, object] = {
        "constants": signature.size if signature.names is None else signature.names
    }
    if chains := [chain for chain in signature.chains if len(chain) > 1]:
        fields["chains"] = chains
    return fields


def format_object(fields: dict[str, object]) -> str:
    """Return `fields` as one line of ASCII JSON."""
    return json.dumps(fields, separators=(",", ":"))


def _reject_duplicate_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return the key-value `pairs` of a JSON object as a dict, if no key is repeated."""
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"the key {key!r} appears twice")
    return dict(pairs)
