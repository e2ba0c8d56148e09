"""Model files that a release saved open whole."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from aml_learn import load
from aml_learn.preprocessing import MISSING
from aml_learn.serialization.legacy.format_2 import upgrade_contents
from aml_learn.serialization.schema import decode_schema, encode_schema
from tests.data import format_1_inputs, format_2_inputs
from tests.helpers.model_files import FIRST_RELEASE_RECORD, read_members
from tests.helpers.paths import DATA_DIRECTORY

FORMAT_1_DIRECTORY = DATA_DIRECTORY / "format_1"
FORMAT_2_DIRECTORY = DATA_DIRECTORY / "format_2"


def test_first_saved_model_keeps_its_probabilities():
    X = pd.DataFrame(FIRST_RELEASE_RECORD["table"])
    probabilities = load(DATA_DIRECTORY / "model_v1.aml").predict_proba(X)
    assert_allclose(probabilities, FIRST_RELEASE_RECORD["probabilities"], atol=1e-5)


@pytest.mark.parametrize("name", format_1_inputs.CASES)
def test_format_1_model_opens_whole(tmp_path, name):
    parameters, X, _ = format_1_inputs.CASES[name]
    expected = json.loads((FORMAT_1_DIRECTORY / "answers.json").read_text())[name]
    model = load(FORMAT_1_DIRECTORY / f"{name}.aml")
    assert parameters.items() <= model.get_params().items()
    assert len(model.atoms_) == len(model.rules(None)) == expected["atoms"]
    assert model.explain(X[:1])[0].is_class_weighted == ("class_weight" in parameters)
    assert_allclose(model.predict_proba(X), expected["probabilities"], atol=1e-5)
    model.save(tmp_path / "resaved")
    assert_array_equal(load(tmp_path / "resaved").predict_proba(X), model.predict_proba(X))


def test_format_1_model_predicts_class_frequencies_for_all_missing_row():
    _, X, y = format_1_inputs.CASES["paper"]
    X_missing = pd.DataFrame([dict.fromkeys(X.columns)])
    frequencies = np.unique_counts(y).counts / len(y)
    assert_allclose(load(FORMAT_1_DIRECTORY / "paper.aml").predict_proba(X_missing)[0], frequencies)


@pytest.mark.parametrize("name", format_2_inputs.CASES)
def test_format_2_model_opens_whole(name):
    case = format_2_inputs.CASES[name]
    expected = json.loads((FORMAT_2_DIRECTORY / "expected.json").read_text())[name]
    model = load(FORMAT_2_DIRECTORY / f"{name}.aml")
    assert type(model) is case.estimator_type
    assert case.parameters.items() <= model.get_params().items()
    assert len(model.atoms_) == expected["atom_count"]
    assert model.model_.task.is_class_weighted == ("class_weight" in case.parameters)
    columns = [[column.name, column.kind, list(column.categories)] for column in model.columns_]
    assert columns == expected["columns"]
    assert model.predict(case.X_test).tolist() == pytest.approx(expected["predictions"])
    outputs = format_2_inputs.compute_outputs(model, case.X_test)
    assert outputs.keys() == expected["outputs"].keys()
    for key, values in outputs.items():
        assert_allclose(values, expected["outputs"][key], rtol=1e-5, atol=1e-5, err_msg=key)


@pytest.mark.parametrize("name", format_2_inputs.CASES)
def test_format_2_model_is_resaved_with_upgraded_keys_and_values(tmp_path, name):
    load(FORMAT_2_DIRECTORY / f"{name}.aml").save(tmp_path / "resaved")
    expected_header, expected_arrays = upgrade_contents(
        *read_members(FORMAT_2_DIRECTORY / f"{name}.aml")
    )
    header, arrays = read_members(tmp_path / "resaved")
    assert (expected_header.pop("version"), header.pop("version")) == (2, 3)
    assert expected_header.pop("parameters").items() <= header.pop("parameters").items()
    if len(header["classes"] or ()) == 2:
        expected_header |= {"positive_class": None, "threshold": 0.5}
    assert header == expected_header
    assert arrays.keys() == expected_arrays.keys()
    for key, array in arrays.items():
        assert_array_equal(array, expected_arrays[key], strict=True, err_msg=key)


@pytest.mark.parametrize(("has_missing", "expected"), [(False, 0), (True, MISSING)])
def test_format_2_model_still_reads_a_pandas_null_as_its_category(has_missing, expected):
    header, arrays = read_members(FORMAT_2_DIRECTORY / "short.aml")
    column = {"name": "x", "kind": "category", "categories": ["None", "big"], "gaps": has_missing}
    header["schema"]["columns"] = [column]
    schema = decode_schema(upgrade_contents(header, arrays)[0]["schema"])
    resaved = decode_schema(encode_schema(schema))
    assert resaved.transform(pd.DataFrame({"x": [None]})).codes.item() == expected
