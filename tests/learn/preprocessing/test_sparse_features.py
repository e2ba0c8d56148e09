"""Free text and sparse matrices are encoded as sparse features."""

import tracemalloc

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from aml_learn import AMLClassifier, load
from aml_learn.preprocessing import fit_schema
from tests.helpers.schemas import FRAME_TYPES, fit_and_reload_schema

WORDS = "the it's was VERY good, bad no refund! café x 42"


def make_reviews(count=60):
    rng, pool = np.random.default_rng(0), WORDS.split()
    return [" ".join(rng.choice(pool, 7)) for _ in range(count)]


@pytest.mark.parametrize("make_frame", FRAME_TYPES)
def test_terms_match_count_vectorizer(make_frame):
    texts = [text.replace("42 42", "42") for text in make_reviews()]
    counter = CountVectorizer(ngram_range=(1, 2), min_df=3, binary=True)
    expected, terms = counter.fit_transform(texts).toarray(), counter.get_feature_names_out()
    X = make_frame({"a": texts, "n": list(range(60)), "b": texts[::-1]})
    schema, encoded = fit_schema(X, hashes_terms=False)
    assert schema.sparse_features == [(index, term) for index in (0, 2) for term in terms]
    assert_array_equal(encoded.sparse_features.toarray(), np.hstack([expected, expected[::-1]]))
    later = schema.transform([[None, 1, texts[4]]])
    assert_array_equal(later.sparse_features.toarray()[0], [*0 * expected[4], *expected[4]])


def test_vocabulary_excludes_contact_details_and_rare_words():
    secrets = "ann.bell@example.org or +1 (555) 010-0123, 4111111111111111 https://example.org/ann"
    texts = [f"{text} {secrets}" for text in make_reviews()] + ["zebra was the one"] * 9
    stored = " ".join(fit_and_reload_schema(pl.DataFrame({"x": texts}))[0].columns[0].words)
    assert "refund" in stored
    assert not any(
        part in stored for part in ("ann", "bell", "example", "555", "01", "41", "zebra")
    )


def test_unspaced_script_gives_character_unigrams_and_bigrams():
    rng = np.random.default_rng(0)
    texts = ["".join(rng.choice(["很好", "不错", "退款", "太慢", "服务"], 6)) for _ in range(40)]
    assert {"退", "退款"} <= set(
        fit_and_reload_schema(pl.DataFrame({"x": texts}))[0].columns[0].words
    )


def test_vocabulary_size_and_text_length_are_limited(monkeypatch):
    monkeypatch.setattr("aml_learn.preprocessing.vocabulary.MAX_VOCABULARY_SIZE", 5)
    schema, _ = fit_and_reload_schema(pl.DataFrame({"x": make_reviews()}))
    words = [word for word in schema.columns[0].words if "*" not in word]
    assert len(words) == len(schema.columns[0].buckets) == 5
    with pytest.raises(ValueError, match=r"up to 131,072 characters.*row 1"):
        schema.transform([["good"], ["a" * 131_073]])


def test_text_predicts_the_label_after_reloading(tmp_path):
    X = pl.DataFrame({"review": make_reviews(200)})
    AMLClassifier().fit(X, X["review"].str.contains("refund")).save(tmp_path / "m")
    later = [["I want a REFUND, it was bad"], ["the soup was very good"]]
    assert load(tmp_path / "m").predict(later).tolist() == [True, False]


def test_wide_sparse_matrix_stays_sparse():
    X = sparse.coo_array((np.random.default_rng(0).normal(size=(30, 200)) - 2).clip(0))
    schema, encoded = fit_and_reload_schema(X)
    used = [index for index, word in schema.sparse_features if word is None]
    assert used == sorted(set(X.col.tolist())) and encoded.numeric.shape == (30, 0)
    for later in (
        encoded,
        schema.transform(X.toarray()),
        schema.transform(X.toarray().astype(object)),
    ):
        assert_array_equal(later.sparse_features.toarray(), X.toarray()[:, used])
    narrow, encoded = fit_and_reload_schema(X.tocsr()[:, :50])
    assert (
        not encoded.sparse_feature_count
        and not narrow.transform(X.tocsc()[:, :50]).sparse_feature_count
    )


def test_memory_is_proportional_to_nonzero_count():
    X = sparse.eye_array(200_000, 5_000, format="csr")
    tracemalloc.start()
    encoded = fit_schema(X)[1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(encoded.sparse_features.data) == 5_000 and peak < 20e6
