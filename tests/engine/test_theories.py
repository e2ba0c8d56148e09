"""Writing, extending, saving and loading theories."""

import json
import math
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import aml_fast
import aml_ref
from aml_fast.packing import CHUNK_SIZE
from tests.helpers.engines import ENGINES, to_builtin

terms = st.frozensets(st.integers(0, 3), min_size=1, max_size=2)
duple_lists = st.lists(st.tuples(terms, terms), max_size=6)
three_lists = st.tuples(duple_lists, duple_lists, duple_lists)


def find_conflicts_or_model(engine, theory):
    return theory.conflicts() or list(engine.sparse_crossing(theory, batches=2).union)


@given(three_lists, three_lists)
def test_extending_equals_writing_it_all_at_once(old, new):
    signature = aml_ref.Signature(4, chains=[[2, 0]])
    expected = aml_ref.Theory(signature, old[0] + new[0], old[1] + new[1], soft=old[2] + new[2])
    for engine in ENGINES:
        theory = engine.Theory(signature, old[0], old[1], soft=old[2])
        before = to_builtin(theory)
        extended = theory.extended(new[0], new[1], soft=new[2])
        assert type(extended) is engine.Theory and to_builtin(theory) == before
        assert to_builtin(extended) == to_builtin(expected)
        assert find_conflicts_or_model(engine, extended) == find_conflicts_or_model(
            aml_ref, expected
        )


@given(st.lists(terms, max_size=8), terms, terms)
def test_discriminating_atoms_are_the_misses(atoms, left, right):
    expected = {atom for atom in atoms if atom & left and not atom & right}
    for engine in ENGINES:
        assert set(engine.Atomization(4, atoms).discriminating(left, right)) == expected


@pytest.mark.parametrize("count", [0, CHUNK_SIZE - 1, CHUNK_SIZE, CHUNK_SIZE + 1])
def test_packed_duples_and_atoms_read_like_tuples(count):
    signature = aml_ref.Signature(count + 3, chains=[[2, 0, 1]])
    theory = aml_ref.Theory(signature, [({0}, {c + 3}) for c in range(count)])
    model = aml_ref.Atomization(signature, [{0, 1, c + 3} for c in range(count)])
    for expected, packed in [
        (theory.positive, aml_fast.Theory(signature).extended(theory.positive).positive),
        (model.atoms, aml_fast.Atomization(signature, model).atoms),
    ]:
        assert tuple(packed) == expected and packed[::-3] == expected[::-3]
        assert [packed[i] for i in range(-count, count)] == list(expected * 2)
        with pytest.raises(IndexError):
            packed[count]


@pytest.mark.parametrize("value", [-math.inf, 0, 1, 2, 2.5, 7, 8])
def test_a_number_gives_exactly_the_bounds_that_are_true_of_it(aml, value):
    vocabulary = aml.Vocabulary()
    scale, bounds = vocabulary.scale("size", [7, 1, 2.5, 1]), [1, 2.5, 7]
    true_bounds = [scale.at_least[b] for b in bounds if value >= b]
    true_bounds += [scale.at_most[b] for b in bounds if value <= b]
    assert aml.Theory(vocabulary.signature).closure(scale.term(value)) == aml.join(true_bounds)


@pytest.mark.parametrize(
    ("declare", "message"),
    [
        (lambda vocabulary: vocabulary.constant("a[1]"), "two constants are named 'a[1]'"),
        (lambda vocabulary: vocabulary.constant(3), "name must be of type str"),
        (lambda vocabulary: vocabulary.family("a", range(3)), "two constants are named 'a[1]'"),
        (lambda vocabulary: vocabulary.family("b", [1, 1.0]), "has an index twice"),
        (lambda vocabulary: vocabulary.family("b", {"x", "y"}), "a set has no order"),
        (lambda vocabulary: vocabulary.family("b", 8), "the indices of 'b' must be a collection"),
        (lambda vocabulary: vocabulary.family("b"), "needs indices"),
        (lambda vocabulary: vocabulary.chain("b", []), "needs indices"),
        (lambda _: aml_ref.join(aml_ref.Vocabulary().family("b", [0], [1])), ".values() of 'b'"),
        (lambda vocabulary: vocabulary.scale("b", []), "needs values"),
        (lambda vocabulary: vocabulary.scale("b", [1, math.nan]), "not nan"),
        (lambda vocabulary: vocabulary.scale("b", ["low"]), "must be a number"),
    ],
)
def test_an_invalid_declaration_is_rejected_and_changes_nothing(declare, message):
    vocabulary = aml_ref.Vocabulary()
    vocabulary.family("a", [1])
    with pytest.raises((TypeError, ValueError), match=re.escape(message)):
        declare(vocabulary)
    assert vocabulary.signature == aml_ref.Signature(["a[1]"])


@pytest.mark.parametrize("constants", [4, ["a", "b≥1", "\n", "\ud800"]], ids=["count", "names"])
def test_a_saved_theory_loads_unchanged(aml, tmp_path, constants):
    theory = aml.Theory(
        constants, [({0}, {1, 2})], [({1}, {0})], soft=[({2}, {3})], chains=[[3, 1]]
    )
    theory.save(tmp_path / "theory.json")
    loaded = aml.Theory.load(tmp_path / "theory.json")
    assert type(loaded) is aml.Theory and to_builtin(loaded) == to_builtin(theory)


def test_the_file_format(aml, tmp_path):
    fields = {
        "constants": ["a", "b", "c"],
        "positive": [[[0], [1, 2]]],
        "negative": [[[0], [1]]],
        "soft_positive": [],
        "soft_negative": [[[0], [2]]],
    }
    (tmp_path / "in.json").write_text(json.dumps(fields), encoding="utf-8-sig")
    aml.Theory.load(tmp_path / "in.json").save(tmp_path / "out.json")
    assert json.loads((tmp_path / "out.json").read_text()) == fields


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not valid JSON"),
        (b"\x80abc", "not valid JSON"),
        pytest.param(b"[" * 100_000, "not valid JSON", id="deep"),
        (b"[]", "a theory is a JSON object"),
        (b'{"constants": {"a": 0}}', "a theory is a JSON object"),
        (b'{"constants": ["a", "a"]}', "two constants are named 'a'"),
        (b'{"constants": 2, "negatives": []}', "unknown key 'negatives'"),
        (b'{"constants": 2, "negative": [], "negative": []}', "'negative' appears twice"),
        (b'{"constants": 2, "negative": {}}', '"negative" must be a list'),
        (b'{"constants": 2, "soft_positive": [[[0], [1]]]}', "only negative duples can be soft"),
        (b'{"constants": 2, "positive": [[[0], [2]]]}', "positive duple 0: unknown constant 2"),
        (b'{"constants": 2, "positive": [[[0], []]]}', "must not be empty"),
        (b'{"constants": 2, "positive": [[0, 1]]}', "a term must be a collection"),
    ],
)
def test_an_invalid_file_is_rejected_in_one_line(aml, tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content)
    with pytest.raises(ValueError, match=re.escape(message)) as caught:
        aml.Theory.load(tmp_path / "bad.json")
    assert "bad.json" in str(caught.value) and "\n" not in str(caught.value)
