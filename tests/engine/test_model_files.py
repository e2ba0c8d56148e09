"""Saving and loading the models of the engines."""

import errno
import itertools
import json
import os
import pickle
import re
from pathlib import Path

import pytest
from hypothesis import given

import aml_fast
import aml_ref
from aml_spec.strategies import theories
from tests.helpers.engines import ENGINES
from tests.helpers.paths import DATA_DIRECTORY

# Files of a released format are never regenerated.
VERSION_1_DIRECTORY = DATA_DIRECTORY / "atomization_1"
HEADER = {"format": "aml-atomization", "version": 1}


def make_version_1_models(aml):
    """Return the model in each file of `VERSION_1_DIRECTORY`, by file name."""
    names = ["ice", "degrees≤0", "rain", "degrees≤5", "line\nbreak", "unused"]
    signature = aml.Signature(names, chains=[["degrees≤5", "degrees≤0"]])
    atoms = [["ice", "degrees≤0"], ["ice", "rain"], ["degrees≤5", "degrees≤0", "line\nbreak"]]
    return {
        "named.json": aml.Atomization(signature, atoms),
        "unnamed.json": aml.Atomization(4, [{0, 3}, {2}]),
    }


def test_version_1_files_load_and_are_written_identically(aml, tmp_path):
    for file_name, expected in make_version_1_models(aml).items():
        assert aml.load_model(VERSION_1_DIRECTORY / file_name) == expected
        expected.save(tmp_path / file_name)
        assert (tmp_path / file_name).read_bytes() == (VERSION_1_DIRECTORY / file_name).read_bytes()


@given(theories(max_constants=6))
def test_either_engine_loads_what_either_saved(tmp_path_factory, arguments):
    path = tmp_path_factory.getbasetemp() / "round_trip.json"
    model = aml_fast.freest_model(aml_fast.Theory(**arguments))
    for writer, reader in itertools.product(ENGINES, repeat=2):
        writer.Atomization(model.signature, model).save(path)
        loaded = reader.load_model(path)
        assert type(loaded) is reader.Atomization and loaded == model


@pytest.mark.parametrize("constants", [0, [], 3, ["7", "\ud800", '"', "\x1b[2J", ""]])
def test_any_signature_survives_a_round_trip(aml, tmp_path, constants):
    aml.Atomization(constants).save(str(tmp_path / "model.json"))
    assert aml.load_model(str(tmp_path / "model.json")) == aml.Atomization(constants)


def test_a_file_may_list_names_duplicates_and_constants_that_are_not_generators(aml, tmp_path):
    atoms = [["c"], ["b", "a", "a"], [0], [2]]
    fields = HEADER | {"constants": ["a", "b", "c"], "chains": [["a", "b"]], "atoms": atoms}
    (tmp_path / "model.json").write_text(json.dumps(fields), encoding="utf-8-sig")
    model = aml.load_model(tmp_path / "model.json")
    assert (list(model), model.sizes()) == ([{0, 1}, {2}], [1, 1])


def encode_file(**fields):
    return json.dumps(HEADER | {"constants": 3, "atoms": [[0]]} | fields).encode()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not valid JSON"),
        (encode_file()[:-3], "not valid JSON"),
        (pickle.dumps(aml_ref.Atomization(2)), "not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        (b"[]", 'whose "format" is "aml-atomization"'),
        (b'{"constants": 2, "positive": []}', 'whose "format" is "aml-atomization"'),
        (b'{"format": "aml-atomization"}', '"version" must be an integer, not None'),
        (encode_file(version=True), '"version" must be an integer, not True'),
        (encode_file(version=0), '"version" must be between 1 and'),
        (encode_file(version=2, weights=[]), '"version" is 2, but this release reads'),
        (encode_file(weights=[]), "unknown key 'weights'"),
        (encode_file()[:-1] + b', "atoms": []}', "'atoms' appears twice"),
        (json.dumps(HEADER | {"constants": 2}).encode(), '"atoms" is missing'),
        (encode_file(constants=None), '"constants" are names or a count'),
        (encode_file(constants=True), "the number of constants must be an integer"),
        (encode_file(constants=2**40), "the number of constants must be between"),
        (encode_file(constants=["a", "a"]), "two constants are named 'a'"),
        (encode_file(constants=["a", 1]), "name must be of type str"),
        (encode_file(chains=[[0, 1], [1, 2]]), "chains must not overlap"),
        (encode_file(chains=[[0, 3]]), "unknown constant 3 in a chain"),
        (encode_file(chains=[0]), '"chains"[0] must be a list, not 0'),
        (encode_file(atoms={}), '"atoms" must be a list'),
        (encode_file(atoms=[[0], {"a": 0}]), '"atoms"[1] must be a list'),
        (encode_file(atoms=[[0], []]), "atom 1 must not be empty"),
        (encode_file(atoms=[[3]]), "unknown constant 3 in atom 0"),
        (encode_file(atoms=[[-1]]), "unknown constant -1 in atom 0"),
        (encode_file(atoms=[[2**70]]), f"unknown constant {2**70}"),
        (encode_file(atoms=[["a\nb"]]), r"unknown constant 'a\nb'"),
        (encode_file(atoms=[[0.0]]), "must be an integer, not 0.0"),
        (encode_file(atoms=[[True]]), "must be an integer, not True"),
        (encode_file(atoms=[[[0]]]), "must be an integer, not [0]"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_invalid_file_is_rejected_in_one_line(aml, tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(ValueError, match=re.escape(message)) as caught:
        aml.load_model(tmp_path / "bad.json")
    assert "bad.json" in str(caught.value) and "\n" not in str(caught.value)


def test_a_missing_file_or_directory_is_named(aml, tmp_path):
    path = tmp_path / "absent" / "model.json"
    for call in (aml.load_model, aml.Atomization(1).save):
        with pytest.raises(FileNotFoundError, match=r"model\.json"):
            call(path)


def test_a_failed_save_keeps_the_existing_file(aml, tmp_path, monkeypatch):
    def write_half(path, content, **_):
        path.write_bytes(content[: len(content) // 2].encode())
        raise OSError(errno.ENOSPC, "No space left on device")

    path, model = tmp_path / "model.json", aml.Atomization(2, [{0}])
    model.save(path)
    monkeypatch.setattr(Path, "write_text", write_half)
    with pytest.raises(OSError, match="No space left"):
        aml.Atomization(3).save(path)
    assert aml.load_model(path) == model and list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="it needs POSIX file modes")
def test_overwriting_keeps_the_permissions_and_follows_a_symlink(aml, tmp_path):
    path, link = tmp_path / "model.json", tmp_path / "latest.json"
    aml.Atomization(1).save(path)
    path.chmod(0o600)
    link.symlink_to(path)
    aml.Atomization(2).save(link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600
    assert aml.load_model(path) == aml.Atomization(2)
