"""Every value in a header is validated: each change is rejected, unless it is listed as valid."""

import copy
import functools
import operator
import re

import pandas as pd
import pytest

from aml_learn import AMLClassifier, AMLRegressor, load
from tests.helpers.model_files import (
    IMAGES,
    LABELS,
    TABLE,
    load_if_valid,
    read_members,
    write_members,
)
from tests.helpers.paths import DATA_DIRECTORY

REPLACEMENTS = {
    "null": None,
    "negative": -1,
    "huge": 10**30,
    "nan": float("nan"),
    "text": "x",
    "list": [],
    "dict": {},
}

VALID_CHANGES = {
    r"parameters": {"dict"},
    # Any name will do, as long as the classes stay sorted.
    r"target": {"null", "text"},
    r"classes\.[12]": {"text"},
    r"schema\.columns\.\d\.(name|categories\.\d)": {"text"},
    # These are optional.
    r"fingerprint": {"null"},
    r"knowledge": {"list"},
    r"monotone": {"dict"},
    r"knowledge\.0|monotone\.size": {"delete"},
    r"schema\.columns\.\d\.(gaps|convention)": {"delete"},
    r"schema\.columns\.\d\.unit": {"null", "text", "delete"},
    r"schema\.images\.scale": {"null"},
    # No array refers to the constant column.
    r"schema\.columns\.3": {"delete"},
    # Any ascending steps, any pixel range and any positive contrast will do.
    r"schema\.columns\.\d\.steps": {"list", "delete"},
    r"schema\.columns\.\d\.steps\.\d": {"delete"},
    r"schema\.columns\.\d\.steps\.0|schema\.images\.scale\.low": {"negative"},
    r"schema\.columns\.\d\.steps\.4|schema\.images\.scale\.high": {"huge"},
    r"image_features\.contrast": {"huge"},
}
"""For each pattern of a key's path, the changes that give another valid model."""


def iterate_paths(node):
    """Yield the path of each value inside the JSON value `node`, as a tuple of keys."""
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield (key,)
            yield from ((key, *path) for path in iterate_paths(node[key]))


def iterate_changes(header, path):
    """Yield each change's name, and a copy of `header` with that change at `path`."""
    *parent_path, key = path
    for change in [*REPLACEMENTS, "delete"]:
        changed = copy.deepcopy(header)
        parent = functools.reduce(operator.getitem, parent_path, changed)
        if change == "delete":
            del parent[key]
        else:
            parent[key] = REPLACEMENTS[change]
        if changed != header:
            yield change, changed


def is_valid_change(header, dotted_path, change):
    if dotted_path.endswith(".name") and header["monotone"]:
        return False  # The constraints refer to the column by its name.
    return any(
        re.fullmatch(pattern, dotted_path) and change in changes
        for pattern, changes in VALID_CHANGES.items()
    )


WRITTEN_TABLE = TABLE.assign(mass=[f"{value},5 kg" for value in range(6)]).drop(columns="when")
# Without the unit, so that a model with any unit and decimal mark can read it.
TEST_TABLE = WRITTEN_TABLE.assign(mass=1.0)
CONSTRAINTS = {"monotonic_cst": {"size": 1}, "knowledge": ["if size > 20 then >= 3"]}
PRICES = pd.Series([1.0, 2, 3, 4, 9, 5], name="price")


@pytest.mark.filterwarnings("ignore::aml_learn.UnseenWarning")
@pytest.mark.parametrize(
    ("estimator", "X", "y", "X_test"),
    [
        (AMLClassifier(), WRITTEN_TABLE, LABELS, TEST_TABLE),
        (AMLRegressor(**CONSTRAINTS), TABLE[["size"]], PRICES, TABLE[["size"]]),
        (AMLClassifier(), IMAGES[:, :2, :2, :1], LABELS, IMAGES[:, :2, :2, :1]),
    ],
    ids=["classifier", "regressor", "images"],
)
def test_every_header_value_is_validated(tmp_path, estimator, X, y, X_test):
    model_path = tmp_path / "model.aml"
    estimator.fit(X, y).save(model_path)
    header, arrays = read_members(model_path)
    unexpected_outcomes = []
    for path in iterate_paths(header):
        dotted_path = ".".join(map(str, path))
        if dotted_path.startswith("parameters."):
            continue
        for change, changed_header in iterate_changes(header, path):
            write_members(model_path, changed_header, arrays)
            is_accepted = load_if_valid(model_path, X_test) is not None
            if is_accepted != is_valid_change(header, dotted_path, change):
                unexpected_outcomes.append((dotted_path, change, is_accepted))
    assert not unexpected_outcomes


def test_parameter_names_are_validated_by_load_and_values_by_fit(model_path):
    header, arrays = read_members(model_path)
    # `verbose` takes any truth value.
    for name in sorted(header["parameters"].keys() - {"verbose"}):
        write_members(model_path, header | {"parameters": {name: "x"}}, arrays)
        model = load(model_path)
        assert model.predict(TABLE).tolist() == LABELS
        with pytest.raises(
            (TypeError, ValueError), match="of the rule" if name == "knowledge" else name
        ):
            model.fit(TABLE, LABELS)
    write_members(model_path, header | {"parameters": {"depth": 3}}, arrays)
    with pytest.raises(ValueError, match=r"model\.aml.*depth"):
        load(model_path)


@pytest.mark.parametrize(
    ("fixture", "path", "message"),
    [
        ("format_2/short.aml", ("schema", "columns", 0, "gaps"), r"columns\.0\.gaps is 'x'"),
        ("format_2/short.aml", ("empty_rows",), "empty_rows is 'x'"),
        ("format_1/misses.aml", ("columns", "fields", "named"), "named is 'x'"),
        ("format_1/pixels.aml", ("embedding", "fields", "shape", 1), r"shape\.1 is 'x'"),
    ],
)
def test_error_names_key_and_value(tmp_path, fixture, path, message):
    header, arrays = read_members(DATA_DIRECTORY / fixture)
    write_members(tmp_path / "model.aml", dict(iterate_changes(header, path))["text"], arrays)
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "model.aml")
