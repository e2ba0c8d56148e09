"""The reader of model format 2, which has a subset of the keys and arrays of format 3."""

from typing import Any

import numpy as np

from aml_learn.model import Model
from aml_learn.serialization import format_3
from aml_learn.serialization.legacy.parameters import has_class_weight
from aml_learn.serialization.legacy.schema import add_pandas_null_category
from aml_learn.serialization.validation import Arrays

HEADER_DEFAULTS: dict[str, Any] = {"class_order": []}
"""The header keys that format 3 added, with the values that keep a format 2 model's behavior."""


def read_model(header: dict[str, Any], arrays: Arrays) -> Model:
    """Return the model in a format 2 file, or raise ValueError if any part is invalid."""
    return format_3.read_model(*upgrade_contents(header, arrays))


def upgrade_contents(header: dict[str, Any], arrays: Arrays) -> tuple[dict[str, Any], Arrays]:
    """Return the format 3 header and arrays of the same model. Neither is validated yet."""
    match header:
        case {"schema": {"columns": list(records)}}:
            columns = list(map(add_pandas_null_category, records))
            header = header | {"schema": header["schema"] | {"columns": columns}}
        case {"schema": {"images": dict(images)}}:
            images = images | {"applies_16_bit_tags": False, "imputed": False}
            header = header | {"schema": {"images": images}}
    if "stand_ins.learned" in arrays:
        arrays = arrays | {"stand_ins.each_copy": np.array([True])}
    if "spread.ratios" in arrays:
        # Its intervals are symmetric, and may have either sign.
        arrays = arrays | {
            "spread.lower_ratios": arrays["spread.ratios"],
            "spread.nonnegative": np.array([False]),
        }
    return header | HEADER_DEFAULTS | {"class_weighted": has_class_weight(header)}, arrays
