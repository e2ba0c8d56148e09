"""Fit schemas, and pass them through the header of a model file."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

from aml_learn.preprocessing import fit_schema
from aml_learn.serialization.schema import decode_schema, encode_schema

LARGE_INTEGER = 2**60
FRAME_TYPES = [pd.DataFrame, pl.DataFrame, pa.table]


def fit_and_reload_schema(X):
    """Return the schema of X as a model file restores it, and the encoding of X."""
    schema, encoded = fit_schema(X)
    reloaded = decode_schema(json.loads(json.dumps(encode_schema(schema))))
    assert reloaded == schema
    return reloaded, encoded


def infer_kinds(X):
    return [column.kind for column in fit_and_reload_schema(X)[0].columns]


def get_dense_features(encoded):
    return np.hstack([encoded.numeric, encoded.codes])
