"""The explanation of a row against that row's scores and values."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from aml_learn import AMLClassifier, AMLRegressor, load
from tests.helpers.inspection_data import WINE_X, WINE_Y, make_passengers, make_typed_table


def get_margin_weights(explanation):
    """Return the absolute weight of each listed rule in the explanation's margin."""
    first, second = explanation.prediction, explanation.runner_up
    return [abs(rule.weights[first] - rule.weights[second]) for rule in explanation.rules]


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("top", [0, 3, None])
def test_rules_and_reasons_sum_to_the_scores(preset, top):
    model, X = AMLClassifier(preset).fit(WINE_X[::2], WINE_Y[::2]), WINE_X[1::60]
    for explanation, scores, label in zip(
        model.explain(X, top), model.decision_function(X), model.predict(X), strict=True
    ):
        rules, reasons = explanation.rules, explanation.reasons
        rule_totals = [
            explanation.bias[k] + explanation.rest[k] + sum(rule.weights[k] for rule in rules)
            for k in range(3)
        ]
        assert_allclose(rule_totals, scores, rtol=1e-5, atol=1e-4)
        assert explanation.prediction == label
        assert list(explanation.scores.values()) == scores.tolist()
        total = explanation.baseline + sum(reason.part for reason in reasons) + explanation.others
        assert total == pytest.approx(explanation.lead) == scores.max() - np.median(scores)
        weights = get_margin_weights(explanation)
        assert weights == sorted(weights, reverse=True)
        if top is None:
            assert explanation.misses == {k: sum(k in r.against for r in rules) for k in range(3)}
        else:
            assert len(rules) == len(reasons) == top


def test_the_top_rules_have_the_largest_product_of_weight_rarity_and_brevity():
    def count_inputs(rule):
        matches = [re.match(r"projection (\d+)", clause.subject) for clause in rule.clauses]
        return sum(len(model.direction(int(match[1]))) if match else 1 for match in matches)

    def compute_sorted_products(explanation):
        rarities = [90 - sum(rule.support.values()) for rule in explanation.rules]
        is_evidence = ["offsets" not in rule.evidence for rule in explanation.rules]
        brevities = [count_inputs(rule) ** -0.5 for rule in explanation.rules]
        products = np.prod([get_margin_weights(explanation), rarities, brevities], axis=0)
        return np.sort(products[is_evidence])

    model, X = AMLClassifier().fit(WINE_X[::2], WINE_Y[::2]), WINE_X[1::40]
    for complete, truncated in zip(model.explain(X, None), model.explain(X), strict=True):
        assert_allclose(compute_sorted_products(truncated), compute_sorted_products(complete)[-5:])


def test_a_rule_applies_partially_near_a_smooth_threshold():
    X = np.linspace(0, 1, 60)[:, None]
    model = AMLRegressor().fit(X, 1000 * np.sin(3 * X[:, 0]))
    full_weights = {rule.number: rule.weights["y"] for rule in model.rules(None)}
    rules = [rule for rule in model.explain([[0.5]], None)[0].rules if len(rule.clauses) == 1]
    assert any(rule.strength < 0.9 for rule in rules)
    for rule in rules:
        (clause,) = rule.clauses
        t = min(0.5 + abs(0.5 - clause.value) / 2 / clause.width, 1) if clause.width else 1
        assert rule.strength == pytest.approx(3 * t**2 - 2 * t**3, abs=0.03)
        assert rule.weights["y"] == pytest.approx(rule.strength * full_weights[rule.number])


def test_the_report_shows_the_probability_and_the_row_values():
    X, y, _ = make_passengers()
    model, row = AMLClassifier().fit(X, y), pd.DataFrame([[0, 40, "female"]], columns=X.columns)
    lines, probability = str(model.explain(row)[0]).split("\n"), model.predict_proba(row)[0, 1]
    assert lines[0] == f"Survived is predicted to be Yes, with probability {probability:.0%}."
    assert lines[1] == "Why, in log-odds for Yes (+) or for No (-):"
    assert lines[2] == "  log-odds  probability"
    assert lines[4].split()[0] == f"{model.contributions(row)[0, 2]:+.2f}"
    assert lines[4].endswith("sex is 'female'")
    assert lines[6].split()[1] == f"{probability:.0%}"


@pytest.mark.filterwarnings("ignore::aml_learn.UnseenWarning")
def test_reasons_hold_the_input_value_of_each_column_type():
    X, y = make_typed_table(80, seed=0)
    X["cost"] = [f"{n},5 kg" for n in range(80)]
    model = AMLClassifier("paper").fit(X, y)
    rows = X[:20].replace({"green": "teal"})
    for explanation, row in zip(model.explain(rows, None), rows.to_dict("records"), strict=True):
        assert {reason.column: reason.value for reason in explanation.reasons} == row
        assert ("'teal', which training never had" in str(explanation)) == (row["color"] == "teal")


def test_rules_on_an_imputed_column_are_omitted():
    X, y, _ = make_passengers()
    (explanation,) = (
        AMLClassifier(embedding="plain").fit(X, y).explain(X[:1].assign(sex=None), None)
    )
    assert "sex is missing" in str(explanation)
    assert explanation.rules
    assert not any(c.subject == "sex" for rule in explanation.rules for c in rule.clauses)


@pytest.mark.parametrize("class_count", [2, 3])
def test_no_rule_is_printed_beside_evidence_that_contradicts_it(class_count):
    X, _, scores = make_passengers()
    y = pd.qcut(scores, class_count, labels=False)
    model, class_sizes = AMLClassifier().fit(X, y), np.bincount(y)

    def is_contradicted(rule, first, second):
        coverages = np.array(list(rule.support.values())) / class_sizes
        weight = rule.weights[first] - rule.weights[second]
        return weight * (coverages[first] - coverages[second]) < 0

    for explanation in model.explain(X[:100]):
        pair = explanation.prediction, explanation.runner_up
        assert not any(is_contradicted(rule, *pair) for rule in explanation.rules)
    (complete,) = model.explain(X[:1], None)
    pair = complete.prediction, complete.runner_up
    expected = [is_contradicted(rule, *pair) for rule in complete.rules]
    assert any(expected)
    assert ["offsets other rules" in str(rule) for rule in complete.rules] == expected
    pattern = r"is (more|less) likely .*: (\d+)% are, against (\d+)%"
    matches = re.findall(pattern, "\n".join(map(str, model.rules(None))))
    assert matches
    for comparative, precision, prior in matches:
        assert (int(precision) - int(prior)) * (1 if comparative == "more" else -1) >= 0


def test_the_baseline_is_what_its_label_says():
    X, y, _ = make_passengers()
    model, rng = AMLClassifier(embedding="plain").fit(X, y), np.random.default_rng(0)
    independent = pd.DataFrame({name: rng.choice(X[name], 20_000) for name in X})
    (explanation,) = model.explain(X[:1].assign(sex="female", age=5))
    assert explanation.list_steps()[0].label.endswith("mean log-odds, independent features")
    mean_margin = model.decision_function(independent).mean()
    assert explanation.baseline == pytest.approx(mean_margin, abs=0.05)


@pytest.mark.filterwarnings("ignore::aml_learn.UnseenWarning")
@pytest.mark.parametrize(("sex", "text"), [(None, "sex is missing"), ("x", "sex is 'x', which")])
def test_an_unknown_value_in_the_most_important_column_is_reported(sex, text):
    X, y, _ = make_passengers()
    model = AMLClassifier().fit(X, y)
    (explanation,) = model.explain(X[:1].assign(noise=np.nan, age=3, sex=sex), top=1)
    assert [reason.column for reason in explanation.reasons] == ["age"]
    assert [reason.column for reason in explanation.missing] == ["sex"]
    assert f"Not known in this row: {text}" in str(explanation)
    assert "Not known" not in str(model.explain(X[:1])[0])


def test_a_missing_text_is_reported():
    y = ["good", "bad"] * 30
    X = pd.DataFrame({"review": [f"the food was {word} on day {n}" for n, word in enumerate(y)]})
    rows = pd.DataFrame({"review": [None, " ", "entirely new words"]})
    explanations = AMLClassifier().fit(X, y).explain(rows)
    missing = [list(map(str, explanation.missing)) for explanation in explanations]
    assert missing == [["review is missing"], ["review is missing"], []]


@pytest.mark.parametrize("class_weight", [None, {"Yes": 5}])
def test_a_class_weighted_probability_is_labeled(class_weight, tmp_path):
    X, y, _ = make_passengers()
    AMLClassifier(class_weight=class_weight, max_conditions=3).fit(X, y).save(tmp_path / "m.aml")
    model = load(tmp_path / "m.aml")
    for text in str(model.explain(X[:1])[0]), model.describe():
        expected = text.count("probability") if class_weight else 0
        assert "probability" in text
        assert text.count("class-weighted probability") == expected


def test_control_characters_in_names_and_labels_are_escaped():
    X = pd.DataFrame({"a\x1b[2J": ["\x1b]0;x\x07", "b\n"]})
    model = AMLClassifier().fit(X, ["\x1b[31m", "\u202e"])
    text = str(model.explain(X)[0])
    assert r"a\x1b[2J" in text
    assert all(line.isprintable() for line in text.split("\n"))
