"""The registry of column types, and the methods that other packages use in place of `kind`."""

from datetime import datetime, timedelta
from ipaddress import IPv4Address

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from aml_learn.preprocessing import (
    COLUMN_TYPES,
    BooleanColumn,
    CategoryColumn,
    DateColumn,
    DurationColumn,
    NumberColumn,
    OrdinalColumn,
    fit_schema,
)
from aml_learn.preprocessing.column_types import ParsedColumn
from aml_learn.preprocessing.parsers.values import INVALID
from tests.helpers.schemas import LARGE_INTEGER


class AddressColumn(ParsedColumn):
    kind = "ipv4"

    def parse_value(self, value):
        try:
            return int(IPv4Address(value))
        except ValueError:
            return INVALID


def test_new_type_needs_one_class_and_one_registry_entry(monkeypatch):
    X = [["10.0.0.1"], ["10.0.1.0"], ["?"]]
    assert fit_schema(X)[0].columns[0].kind == "category"
    monkeypatch.setitem(COLUMN_TYPES, AddressColumn.kind, AddressColumn)
    schema, encoded = fit_schema(X)
    assert schema.columns == (AddressColumn("x0", has_missing=True),)
    assert_array_equal(encoded.numeric[:, 0], [10 * 2**24 + 1, 10 * 2**24 + 256, np.nan])
    with pytest.raises(ValueError, match=r"needs a ipv4.*'localhost'"):
        schema.transform([["localhost"]])


@pytest.mark.parametrize(
    ("column", "encoded", "raw"),
    [
        (NumberColumn("x"), 2.5, 2.5),
        (NumberColumn("x", unit="%"), 90.0, "90%"),
        (NumberColumn("x", rank_thresholds=(LARGE_INTEGER,)), 0.0, LARGE_INTEGER),
        (NumberColumn("x", rank_thresholds=(LARGE_INTEGER,)), 1.0, LARGE_INTEGER + 1),
        (BooleanColumn("x"), 1.0, True),
        (DateColumn("x"), 86_400e6, datetime(1970, 1, 2)),
        (DurationColumn("x"), -60e6, timedelta(minutes=-1)),
        (OrdinalColumn("x", categories=("low", "high")), 1.0, "high"),
        (CategoryColumn("x", categories=("blue", "red")), 1, "red"),
    ],
)
def test_decode_value_inverts_encode_value(column, encoded, raw):
    assert column.decode_value(encoded) == raw
    assert column.encode_value(raw) == encoded


def test_pandas_dtypes_that_narwhals_does_not_know_are_numeric():
    X = pd.DataFrame(
        {
            "sparse": pd.arrays.SparseArray([0, 1.5, 0]),
            "big_endian": np.array([1, 2, 3], ">i2"),
            "flag": pd.arrays.SparseArray([False, True, False]),
        }
    )
    schema, encoded = fit_schema(X)
    assert [column.kind for column in schema.columns] == ["number", "number", "boolean"]
    assert encoded.numeric.tolist() == [[0, 1, 0], [1.5, 2, 1], [0, 3, 0]]
