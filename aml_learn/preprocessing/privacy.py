"""Detect a column of people or addresses, to keep its values out of model files.

>>> is_personal("billingAddress", []), is_personal("x", ["Dr. Bell"]), is_personal("headphone", [])
(True, True, False)
"""

import re
from collections.abc import Sequence

from aml_learn.preprocessing.names import separate_words

MAX_NAME_WORDS = 15
PERSON_NOUNS = "customer|client|user|patient|passenger|employee|member|person|student|participant"
PHONE_NOUNS = "phone|telephone"
EMAIL_ADDRESS = re.compile(r"\w@\w[\w-]*\.\w")
_SENTENCE_MARKER = re.compile(r"(?i)\b(the|is|was|it|my|to|and|not|very|for)\b|[!?。的很了]")
"""Stop words and punctuation that sentences have and names seldom do."""

_PERSONAL_COLUMN_NAME = re.compile(
    rf"((first|last|full|given|family|sur)? ?name|({PERSON_NOUNS}) ?(name|id)?"
    rf"|(.* )?(addr|address|adresse|street|{PHONE_NOUNS})|.*(姓名|地址|氏名|住所))[ #\d]*"
)
_STREET_NOUNS = "street|st|road|rd|avenue|ave|lane|drive|boulevard|blvd"
TITLED_NAME = r"\b(?:mrs?|ms|dr|mme|herr|frau)\.? \w+"
STREET_ADDRESS = (
    rf"\b(?:\d+\w?,? (?:(?:\w+ ){{1,2}}(?:{_STREET_NOUNS})\b|rue [\w ]+)|\w*stra(?:ß|ss)e \d+)"
)
PERSONAL_VALUE = re.compile(rf"(?i){TITLED_NAME}|{STREET_ADDRESS}|\d[号號丁番]")


def is_personal(name: str, texts: Sequence[str]) -> bool:
    """Return whether a column holds people or addresses, by `name` or most distinct `texts`."""
    if _PERSONAL_COLUMN_NAME.fullmatch(separate_words(name)):
        return True
    personal_count = sum(
        bool(PERSONAL_VALUE.search(text))
        for text in texts
        if text.count(" ") < MAX_NAME_WORDS and not _SENTENCE_MARKER.search(text)
    )
    return 2 * personal_count > len(texts)
