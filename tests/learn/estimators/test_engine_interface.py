"""`atoms_`, `theory` and `AtomReadout`, which connect the estimators to the engines."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

import aml_fast
import aml_ref
import aml_spec
from aml_learn import AMLClassifier, AMLRegressor, AtomReadout

RNG = np.random.default_rng(0)
X = pd.DataFrame({"age": RNG.permutation(40) + 20.0, "cover": RNG.choice(["full", "part"], 40)})
Y = pd.Series(np.where((X.age > 30) & (X.cover == "full"), "yes", "no"), name="loan")


def has_constant(row, name):
    """Evaluate a constant's name, such as age>30 or cover=full, on `row`."""
    name = name.rstrip("′")
    if name.startswith("cover"):
        condition = name.removeprefix("cover")
        return (row.cover == condition[1:]) == condition.startswith("=")
    condition = name.removeprefix("age")
    return (row.age > float(condition[1:])) == condition.startswith(">")


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_constant_names_describe_the_terms_of_the_rows(preset):
    classifier = AMLClassifier(preset, embedding="plain").fit(X, Y)
    theory, signature = classifier.theory(X, Y), classifier.atoms_.signature
    assert theory.signature == signature and signature.names[-2:] == ("loan=no", "loan=yes")
    assert list(classifier.atoms_) == list(classifier.model_.atoms)
    positive = {
        (signature.format_constant(*left), signature.compute_down_set(right))
        for left, right in theory.positive
    }

    def build_term(row):
        names = signature.names[:-2]
        return frozenset(index for index, name in enumerate(names) if has_constant(row, name))

    labeled_terms = {
        (f"loan={label}", build_term(row)) for row, label in zip(X.itertuples(), Y, strict=True)
    }
    inner_terms = {
        (label, term)
        for label, term in labeled_terms
        if any(other_label != label and term < other for other_label, other in labeled_terms)
    }
    expected = {(label, term) for label, term in labeled_terms - inner_terms if term}
    assert positive == expected != set()


def test_the_atoms_of_the_paper_preset_are_a_model_of_the_training_rows():
    classifier = AMLClassifier("paper").fit(X, Y)
    aml_spec.verify(classifier.atoms_, classifier.theory(X, Y))
    with pytest.raises(aml_spec.Violation):
        aml_spec.verify(classifier.atoms_, classifier.theory(X, Y[::-1]))
    with pytest.raises(ValueError, match=r"row 0 .* none of the classes"):
        classifier.theory(X[:1], ["maybe"])


def test_the_reference_engine_loads_a_saved_theory(tmp_path):
    regressor = AMLRegressor().fit(X, (X.age**2).rename("premium"))
    saved = regressor.theory(X[:6], [1, 2, 3, 4, 5, 6])
    saved.save(tmp_path / "rows.json")
    loaded = aml_ref.Theory.load(tmp_path / "rows.json")
    assert loaded.signature.names[-2:] == ("premium≤3", "premium>3")
    assert [*loaded.positive, *loaded.negative] == [*saved.positive, *saved.negative] != []
    aml_spec.verify(aml_ref.cover(loaded, 10, 0), loaded)


def test_a_readout_fits_the_atoms_of_either_engine(aml):
    levels = np.random.default_rng(0).integers(0, 4, (300, 2))
    labels, levels = levels.sum(axis=1) // 3, np.hstack([levels, 3 - levels])
    theory = aml.embed(levels[:100], labels[:100], [3] * 4).theory
    readout = clone(AtomReadout(aml.cover(theory, 30, 0)))
    readout.fit(aml.Levels(levels[:100]), labels[:100])
    terms = aml_fast.Levels(levels[100:]).to_terms(theory.signature)
    assert readout.score(terms, labels[100:]) > 0.95
    misses = [
        [not atom & theory.signature.compute_down_set(term) for atom in readout.atoms]
        for term in terms
    ]
    odds = np.exp(np.array(misses) @ readout.weights_ + readout.bias_)
    assert readout.predict_proba(terms) == pytest.approx(odds / odds.sum(1)[:, None], abs=1e-5)
    with pytest.raises(ValueError, match="unknown constant 99"):
        readout.predict([[99]])
    with pytest.raises(ValueError, match="two classes"):
        readout.fit(terms[:2], [0, 0])
