"""The names and values in a rule resolve to the right features, or give an error with the cause."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from aml_learn import AMLClassifier
from aml_learn.constraints import Constraints
from aml_learn.constraints.grammar import Outcome, Statement
from aml_learn.constraints.resolution import NameResolver
from aml_learn.inspection.clauses import ClauseBuilder
from tests.helpers.loan_rules import LOAN_RULES, make_loans


def make_table_of_all_column_types(rng, row_count):
    phrases = ["no refund was sent", "it came late again", "what a fine thing", "we like this shop"]
    sizes = pd.CategoricalDtype(["small", "medium", "large"], ordered=True)
    X = pd.DataFrame(
        {
            "size (cm)": rng.normal(size=row_count),
            "big": 2**60 + rng.integers(0, 9, row_count),
            "when": pd.Timestamp("2020") + pd.to_timedelta(rng.integers(0, 9999, row_count), "h"),
            "wait": pd.to_timedelta(rng.integers(-50, 50, row_count), "h"),
            "is new": rng.random(row_count) > 0.5,
            "a > b": rng.choice(["it's", "this and that", "missing", "<5"], row_count),
            "rank": pd.Categorical.from_codes(rng.integers(0, 3, row_count), dtype=sizes),
            "price": [f"{x:.2f} €".replace(".", ",") for x in rng.random(row_count) * 9],
            "review": [f"{' '.join(rng.choice(phrases, 2))} w{i}" for i in range(row_count)],
        }
    )
    X["size (cm)"] = X["size (cm)"].mask(rng.random(row_count) < 0.2)
    return X


def test_a_printed_rule_resolves_to_the_same_rows():
    rng = np.random.default_rng(0)
    X = make_table_of_all_column_types(rng, 150)
    model = AMLClassifier(embedding="plain").fit(X, rng.choice(["not so", ">1"], len(X))).model_
    resolver, builder = NameResolver(model.schema, model.task), ClauseBuilder(model)
    table, embedding = model.schema.transform(X), model.embedding.with_hard_thresholds()
    is_missed = embedding.compute_quantized_rule_values(model.rules, table) > 0
    subjects = set()
    for atom in range(0, len(model.atoms), 9):
        class_index = int(model.excluded_classes[atom].argmax())
        outcome = Outcome("is not", model.task.classes[class_index])
        statement = Statement(builder.build_atom_clauses(atom), (outcome,))
        rule = resolver.resolve_rule(str(statement))
        [(_, applies)] = Constraints((rule,)).match_rules(table)
        assert_array_equal(applies, is_missed[:, atom], str(statement))
        assert rule.excluded_classes == {class_index}
        subjects |= {clause.subject for clause in statement.clauses}
    assert subjects == set(X)


@pytest.mark.filterwarnings("ignore::aml_learn.BrokenRuleWarning")
def test_the_rules_of_one_model_are_knowledge_for_another():
    X, y = make_loans()
    all_rules = AMLClassifier().fit(X, y).rules(None)
    rules = [rule for rule in all_rules if "projection" not in rule.text]
    for text in str(rules[0]), next(rule.text for rule in rules if "bandwidth" in rule.text):
        assert AMLClassifier(knowledge=[text]).fit(X, y).prove(text)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("if Agee < 18 then refused", "no column 'Agee'; the nearest is 'age'"),
        ("if age < 18 then refuse", "no class 'refuse'; the nearest is 'refused'"),
        ("if age < 18 then lone is refused", "no target 'lone'; the nearest is 'loan'"),
        ("if cover is ful then refused", "'cover' called 'ful'; the nearest is 'full'"),
        ("if cover > full then refused", "'cover' has no order"),
        ("if cover has full then refused", "for free text alone"),
        ("if age < young then refused", "'age' needs a number, not 'young'"),
        ("if age < nan then refused", "cannot be compared"),
        ("if age < 18 refused", "at character 20"),
        ("if __import__('os').getpid() > 0 then refused", "no column"),
    ],
)
def test_an_invalid_rule_is_rejected_with_its_cause(rule, message):
    with pytest.raises(ValueError, match=message):
        AMLClassifier(knowledge=[rule]).fit(*make_loans(30))


def test_column_names_are_case_insensitive():
    X, y = make_loans(60)
    model = AMLClassifier(knowledge=["if AGE < 18 then refused"]).fit(X, y)
    assert set(model.predict(X.assign(age=17))) == {"refused"}


def test_knowledge_must_be_a_list_of_limited_length():
    with pytest.raises(TypeError, match="list of rules"):
        AMLClassifier(knowledge={"age": 1}).fit(*make_loans(30))
    with pytest.raises(ValueError, match="1,000 rules"):
        AMLClassifier(knowledge=LOAN_RULES * 501).fit(*make_loans(30))
