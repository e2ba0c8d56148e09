"""Explanations, descriptions, plots and proofs under a positive class and a threshold."""

import copy
import html
import itertools
import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from aml_learn import AMLClassifier, plots
from aml_learn.exceptions import UndecidedError

GRID = pd.DataFrame(list(itertools.product(range(4), repeat=3)), columns=["a", "b", "c"])
X = GRID.sample(400, replace=True, random_state=0)
RISK = (X.a + X.b / 2 - X.c / 2 - 2 + np.random.default_rng(0).logistic(size=400)).to_numpy()
Y = np.where(RISK > 0, "<bad>", "good")
ROWS = pd.DataFrame(list(itertools.product([0, 1, 2, 3, np.nan], repeat=3)), columns=X.columns)
"""A row for each combination of outcomes that a short model's conditions can have."""
KNOWLEDGE = ["if c > 3 then good"]
ROWS_WITH_KNOWLEDGE = pd.concat([ROWS, ROWS.assign(c=4)])


@pytest.fixture(scope="module")
def fitted_model():
    return AMLClassifier("fast", max_conditions=5, knowledge=KNOWLEDGE).fit(X, Y)


@pytest.fixture
def model(fitted_model):
    return copy.copy(fitted_model).set_params(pos_label="<bad>", threshold=0.2)


def test_every_explanation_is_in_log_odds_of_positive_class(model):
    probabilities = model.predict_proba(GRID)[:, 0]
    assert ((probabilities > 0.2) & (probabilities < 0.5)).any()
    for explanation, probability in zip(model.explain(GRID), probabilities, strict=True):
        expected = ("<bad>", "good") if probability > 0.2 else ("good", "<bad>")
        assert (explanation.prediction, explanation.runner_up) == expected
        assert explanation.unit == "log-odds for <bad> (+) or for good (-)"
        total = sum(step.contribution for step in explanation.list_steps())
        assert total == pytest.approx(logit(probability)) == explanation.lead
        relation = "above" if probability > 0.2 else "not above"
        assert re.search(f"of <bad> is .*%, {relation} the threshold of 20%$", explanation.headline)
        weights = [line.split()[0] for line in str(explanation).split("\n") if " if " in line]
        assert list(map(float, weights)) == pytest.approx(
            [rule.weights["<bad>"] - rule.weights["good"] for rule in explanation.rules]
        )


def test_threshold_alone_refers_to_second_class(model):
    (explanation,) = model.set_params(pos_label=None).explain(GRID[-1:])
    assert (explanation.pos_label, explanation.threshold) == ("good", 0.2)


def test_probability_near_threshold_is_not_rounded_across_it(model):
    probability = model.predict_proba(GRID[:1])[0, 0]
    (explanation,) = model.set_params(threshold=probability - 1e-5).explain(GRID[:1])
    printed, threshold = map(float, re.findall(r"([\d.]+)%", explanation.headline))
    assert printed > threshold


def test_description_gives_predictions_by_hand(model):
    text = model.describe()
    totals = float(re.search(r"(\S+) +intercept", text)[1])
    for weight, premise in re.findall(r"(?m)^ +([-+]\S+) .*? if (.*)$", text):
        totals += float(weight) * GRID.eval(premise)
    cutoff = re.search(r"above (\S+), the class is <bad>. Otherwise it is good", text)[1]
    assert np.array_equal(totals > float(cutoff), model.predict(GRID) == "<bad>")
    np.testing.assert_allclose(totals, logit(model.predict_proba(GRID)[:, 0]), atol=1e-5)
    assert "The prediction is <bad> if its probability is above 20%." in text


def test_plots_point_toward_positive_class(model):
    (axes,) = plots.effect(model, GRID, "a").axes
    assert axes.get_ylabel() == "log-odds for <bad> (+) or for good (-)"
    effects = axes.collections[0].get_offsets()[:, 1]
    np.testing.assert_allclose(effects, -model.contributions(GRID)[:, 0], atol=1e-9)
    (axes,) = plots.waterfall(model, GRID).axes
    assert axes.get_xlabel() == "log-odds for <bad> (+) or for good (-)"
    assert axes.lines[-1].get_xdata()[0] == pytest.approx(logit(0.2))


@pytest.mark.parametrize(("index", "pos_label"), [(0, "<bad>"), (1, "good")])
def test_proof_follows_threshold(model, index, pos_label):
    lowest = model.predict_proba(ROWS[(ROWS.a >= 3) & (ROWS.c <= 3)])[:, index].min()
    rule = f"if a >= 3 and c <= 3 then {pos_label}"
    assert model.set_params(pos_label=pos_label, threshold=lowest - 1e-9).prove(rule)
    verdict = model.set_params(threshold=lowest).prove(rule)
    assert not verdict
    assert verdict.prediction != pos_label


@pytest.mark.filterwarnings("ignore::aml_learn.exceptions.OutOfRangeWarning")
@pytest.mark.parametrize("y", [Y, np.where(RISK < -2, "best", Y)], ids=["binary", "multiclass"])
def test_bounds_on_probability_match_exhaustive_search(y):
    model = AMLClassifier("fast", max_conditions=4, knowledge=KNOWLEDGE).fit(X, y)
    rows = ROWS_WITH_KNOWLEDGE
    probabilities = model.predict_proba(rows[(rows.a >= 3) & (rows.c <= 3)])[:, 0]
    for extreme, relation in (probabilities.min(), ">"), (probabilities.max(), "<"):
        rule = "if a >= 3 and c <= 3 then probability of <bad> {} " + repr(float(extreme))
        assert model.prove(rule.format(relation + "="))
        verdict = model.prove(rule.format(relation))
        assert model.predict_proba(pd.DataFrame([verdict.counterexample]))[0, 0] == extreme
        assert f"gives <bad> a probability of {extreme:.6g}" in verdict.reason
    verdict = model.prove("if a >= 3 then probability of <bad> >= 1e-9")
    assert verdict.counterexample["c"] > 3
    assert not model.prove("if a >= 3 then not good and probability of good > 0.5")


def test_full_model_proves_bound_only_from_knowledge():
    model = AMLClassifier("fast", knowledge=KNOWLEDGE).fit(X, Y)
    assert model.prove("if c > 4 then probability of <bad> <= 0.01 and probability of good > 0.9")
    for outcome in "probability of good <= 0.01", "probability of <bad> >= 0.01":
        with pytest.raises(UndecidedError):
            model.prove(f"if c > 4 then {outcome}")


@pytest.mark.parametrize(
    ("outcome", "message"),
    [
        ("probability of good <= 1", "above 0 and below 1, not '1'"),
        ("probability of good <= 10%", "above 0 and below 1, not '10%'"),
        ("probability of fair <= 0.1", "class 'fair'"),
        ("probability of good <= high", "expected <, <=, > or >= and a number"),
    ],
)
def test_invalid_bound_is_rejected(model, outcome, message):
    with pytest.raises(ValueError, match=message):
        model.prove(f"if a > 1 then {outcome}")


def test_knowledge_rejects_bound_on_probability():
    with pytest.raises(ValueError, match="can be proved, but not enforced"):
        AMLClassifier("fast", knowledge=["if a > 1 then probability of good < 0.1"]).fit(X, Y)


class PrettyPrinter:
    """The part of IPython's printer that `_repr_pretty_` uses."""

    output = ""

    def text(self, text):
        self.output += text

    def break_(self):
        self.output += "\n"


def test_notebook_displays_printed_text(model):
    description = model.describe()
    assert isinstance(description, str)
    verdict = model.prove("if a > 1 then <bad>")
    for report in description, verdict, model.explain(GRID[:1])[0], model.rules()[0]:
        printer = PrettyPrinter()
        report._repr_pretty_(printer, cycle=False)
        assert printer.output == str(report)
        content = report._repr_html_().removeprefix("<pre>").removesuffix("</pre>")
        assert "<" not in content
        assert html.unescape(content) == str(report)
