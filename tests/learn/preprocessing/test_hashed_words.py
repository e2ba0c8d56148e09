"""Words that a model file may not hold are learned through hash buckets."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from aml_learn import AMLClassifier, load
from aml_learn.serialization.schema import decode_schema

FILLER = ["the", "parcel", "came", "late", "early", "with", "small", "heavy", "box", "label"]
TOWNS = ["Zwolle", "Kaunas", "Tromsø", "Oulu"]


def make_texts(keywords, filler=FILLER, row_count=200):
    """Return a frame of texts that end in each of `keywords` in turn, and a label for each."""
    rng = np.random.default_rng(0)
    indices = np.arange(row_count) % len(keywords)
    texts = [" ".join([*rng.choice(filler, 6), keywords[index]]) for index in indices]
    return pd.DataFrame({"note": texts}), indices % 2


@pytest.fixture(scope="module")
def town_model():
    return AMLClassifier().fit(*make_texts(TOWNS))


def test_capitalized_words_are_learned_and_not_stored(town_model, tmp_path):
    town_model.save(tmp_path / "model")
    content = (tmp_path / "model").read_bytes().lower()
    assert b"parcel" in content
    assert not [town for town in TOWNS if town[:4].lower().encode() in content]
    later = [[f"a letter from {town.upper()}"] for town in TOWNS]
    assert load(tmp_path / "model").predict(later).tolist() == [0, 1, 0, 1]


def test_explanation_shows_the_words_of_its_row(town_model):
    (explanation,) = town_model.explain([["the parcel came to Kaunas"]])
    assert explanation.reasons[0].words[0][0] == "kaunas"
    (explanation,) = town_model.explain([["the parcel came to Kaunas"]], top=None)
    clauses = [clause for rule in explanation.rules for clause in rule.clauses]
    present = {clause.value for clause in clauses if clause.relation == "has"}
    assert "kaunas" in present and not any("#" in word for word in present)


def test_rule_on_a_bucket_is_accepted_as_knowledge(town_model):
    rule = next(rule for rule in town_model.rules(None) if 'has "#' in rule.text)
    assert AMLClassifier(knowledge=[rule.text]).fit(*make_texts(TOWNS)).prove(rule.text)


def test_word_that_knowledge_names_is_stored():
    model = AMLClassifier(knowledge=['if note has "Oulu" then 1']).fit(*make_texts(TOWNS))
    assert "oulu" in model.columns_[0].words and "zwolle" not in model.columns_[0].words


def test_short_model_has_only_whole_stored_words():
    model = AMLClassifier(max_conditions=4).fit(*make_texts(["Kettle Oulu", "Hammer Zwolle"]))
    (column,) = model.columns_
    assert not column.buckets and not any("*" in word for word in column.words)
    assert model.predict([["a kettle"], ["a hammer"]]).tolist() == [0, 1]


def test_title_case_is_learned_as_lower_case_is():
    X, y = make_texts(["kettle", "hammer", "whisk", "drill"])
    lower, title = (AMLClassifier().fit(X.map(case), y) for case in (str.lower, str.title))
    assert lower.columns_[0].words == title.columns_[0].words
    assert title.score(X, y) == 1


def test_unseen_inflection_counts_by_its_stem():
    model = AMLClassifier().fit(*make_texts(["refunded", "delighted", "refunding", "delights"]))
    assert model.predict([["refunds"], ["delightful"]]).tolist() == [0, 1]
    assert [word for word in model.columns_[0].words if "*" in word] == ["deli*", "refu*"]


@pytest.mark.parametrize("keywords", [["सही", "सहा"], ["ভালো", "ভাল"]])
def test_combining_marks_stay_inside_words(keywords):
    X, y = make_texts(keywords, ["खाना", "कमरा", "दिन", "सेवा", "बहुत"])
    model = AMLClassifier().fit(X, y)
    assert {*keywords, "खाना"} <= set(model.columns_[0].words) and model.score(X, y) == 1


def test_column_of_format_2_still_cuts_words_at_marks():
    record = {"name": "x", "kind": "text", "words": ["सह", "सही"]}
    schema = decode_schema({"columns": [record], "named": True})
    assert_array_equal(schema.transform([["सही"]]).sparse_features.toarray(), [[1, 0]])


@pytest.mark.parametrize("fields", [{"buckets": [2**16]}, {"buckets": [7, 7]}, {"unit": None}])
def test_invalid_text_record_is_rejected(fields):
    with pytest.raises(ValueError, match="column 'x'"):
        decode_schema({"columns": [{"name": "x", "kind": "text"} | fields], "named": True})
