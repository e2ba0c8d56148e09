"""`create_report`: its contents, its refusals, and the page in a browser."""

import html
import json
import re
import shutil
import subprocess
import sys
from types import SimpleNamespace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.metrics import recall_score, roc_auc_score

from aml_learn import AMLClassifier, AMLRegressor, BrokenRuleWarning, LeftOutWarning, create_report
from aml_learn.evaluation import DuplicateAwareKFold
from aml_learn.evaluation.jackknife import Jackknife
from aml_learn.report import sections
from aml_learn.report.document import Document
from aml_learn.report.sections.common import compare_metric
from tests.helpers.reports import ReportPage

ROW_COUNT = 200
MARKUP_NAME = '<script>alert("x")</script>'
FORMULA_NAME = r"$\frac{a$ & {{7*7}}"
LEVELS = ["$x^$", "</svg><b>", "猫\u202e"]
FLIPPED_ROW = 7


def make_applicants():
    """Risk rises with MARKUP_NAME. The site "tiny" has 4 rows, and "safe" has no late row."""
    rng = np.random.default_rng(0)
    risk, levels = rng.normal(size=ROW_COUNT), rng.choice(LEVELS, ROW_COUNT)
    risk[FLIPPED_ROW], levels[FLIPPED_ROW] = 3, LEVELS[0]
    is_late = 2 * risk + 2 * (levels == LEVELS[0]) + rng.normal(size=ROW_COUNT) > 1
    is_late[FLIPPED_ROW] = False
    sites = np.full(ROW_COUNT, "main")
    sites[np.flatnonzero(~is_late)[-15:]], sites[:4] = "safe", "tiny"
    X = pd.DataFrame({MARKUP_NAME: risk, FORMULA_NAME: levels, "site": sites})
    X["id"] = [f"applicant {index}" for index in range(ROW_COUNT)]
    return X, pd.Series(np.where(is_late, "late", "paid"), name="</title>")


X, Y = make_applicants()
CLASSIFIER = AMLClassifier(
    "fast",
    pos_label="late",
    threshold=0.25,
    max_conditions=6,
    monotonic_cst={MARKUP_NAME: 1},
    column_types={"site": "ignored", "id": "identifier"},
)


@pytest.fixture(scope="module")
def classifier_report(tmp_path_factory):
    path = tmp_path_factory.mktemp("classifier") / "report.html"
    with matplotlib.rc_context({"text.usetex": True}), pytest.warns(LeftOutWarning) as records:
        estimator = clone(CLASSIFIER).fit(X, Y)
        fitted = create_report(estimator, X, Y, path, subgroups=["site"], n_splits=2)
    # One from each fit to all rows. None comes from a fold, or says that the two models differ.
    assert len(records) == 2 and fitted is not estimator
    return ReportPage(path), fitted


@pytest.fixture(scope="module")
def regressor_report(tmp_path_factory):
    """Groups of two rows in time order. Row 0 has the weight 0, and row 150 a mistyped target."""
    path, rng = tmp_path_factory.mktemp("regressor") / "report.html", np.random.default_rng(0)
    x, rows = rng.normal(size=(ROW_COUNT, 1)), np.arange(ROW_COUNT)
    y = 10 * x[:, 0] + rng.normal(size=ROW_COUNT) + 15 * (rows == 150)
    estimator = AMLRegressor(preset="fast", random_state=None).fit(x[:50], y[:50])
    weights = rng.uniform(0.5, 1.5, ROW_COUNT) * (rows > 0)
    subgroups = {"half": np.where(rows < 100, "early", "late")}
    with pytest.warns(UserWarning, match="differs from the fitted estimator"):
        fitted = create_report(
            estimator,
            x,
            y,
            path,
            rows // 2,
            subgroups,
            sample_weight=weights,
            times=rows,
            n_splits=2,
        )
    return ReportPage(path), fitted


def test_metrics_are_those_of_cross_validation_at_the_threshold(classifier_report):
    page, _ = classifier_report
    probabilities = np.zeros(ROW_COUNT)
    for train, test in DuplicateAwareKFold(2).split(X, Y):
        with pytest.warns(LeftOutWarning):
            fitted = clone(CLASSIFIER).fit(X.iloc[train], Y.iloc[train])
        probabilities[test] = fitted.predict_proba(X.iloc[test])[:, 0]
    is_late, rows = Y == "late", page.get_rows("Held-out metrics")
    sensitivity = recall_score(is_late, probabilities > 0.25)
    assert sensitivity > recall_score(is_late, probabilities > 0.5)
    assert rows["Sensitivity"]["This model"].startswith(f"{sensitivity:.3f} ")
    assert rows["AUC"]["This model"].startswith(f"{roc_auc_score(is_late, probabilities):.3f} ")
    assert rows["Accuracy"]["Constant"].startswith(f"{is_late.mean():.3f} ")
    is_main = X.site == "main"
    auc = roc_auc_score(is_late[is_main], probabilities[is_main])
    assert page.get_rows("Subgroups by 'site'")["main"]["AUC"].startswith(f"{auc:.2f} ")


def test_a_row_that_violates_a_rule_does_not_make_the_model_look_constant(tmp_path, monkeypatch):
    summary = sections.build_summary_section
    monkeypatch.setattr(
        sections, "build_document", lambda analysis: Document("", "", [summary(analysis)])
    )
    estimator = AMLClassifier("fast", knowledge=["if x0 > 2.5 then late"])
    with pytest.warns(BrokenRuleWarning):
        create_report(estimator, X[[MARKUP_NAME]].to_numpy(), Y, tmp_path / "a.html", n_splits=2)
    text = ReportPage(tmp_path / "a.html").text
    assert "1 training row breaks" in text and "constant prediction" not in text


def test_small_and_one_class_subgroups_are_marked(classifier_report):
    rows = classifier_report[0].get_rows("Subgroups by 'site'")
    assert (rows["tiny"]["Rows"], rows["tiny"]["Specificity"]) == ("4", "–")
    assert (rows["safe †"]["AUC"], rows["safe †"]["Sensitivity"]) == ("undefined", "undefined")
    assert re.fullmatch(r"0% 0% to \d\d%", rows["safe †"]["Observed positive"])


def test_the_data_the_whole_model_and_its_constraints_are_printed(classifier_report):
    page, fitted = classifier_report
    kinds = {name: row["Read as"] for name, row in page.get_rows("how each was read").items()}
    assert kinds == {MARKUP_NAME: "number", FORMULA_NAME: "category"}
    assert {row["Columns"] for row in page.get_rows("left out").values()} == {"'site'", "'id'"}
    rules = page.get_rows("The whole model")
    assert len(rules) == len(fitted.atoms_) + 1
    for rule, row in rules.items():
        assert re.search(f"{re.escape(row['Weight'])} .*{re.escape(rule)}", fitted.describe())
    assert f"The probability of 'late' never decreases as {MARKUP_NAME!r} increases" in page.text
    assert next(iter(page.get_rows("lowest held-out probability"))) == str(FLIPPED_ROW)
    assert "threshold=0.25" in page.text


def test_names_and_values_stay_text_and_nothing_is_fetched(classifier_report):
    page, _ = classifier_report
    assert "script" not in page.tags and "Model report: </title>" in page.text
    assert all(url.startswith(("#", "data:image/svg+xml;")) for url in page.urls)
    chart_texts = {text for texts in page.chart_texts for text in texts}
    assert {MARKUP_NAME, FORMULA_NAME, *LEVELS[:2], repr(LEVELS[2])} <= chart_texts
    assert {"Calibration", "ROC curve", "Decision curve", "Importance"} <= chart_texts
    assert "\u202e" not in page.text


def test_a_regressor_s_report_follows_times_groups_and_weights(regressor_report):
    page, fitted = regressor_report
    assert "199 used; left out: 1 with weight 0" in page.text
    assert "100 sets of related rows" in page.text and "over 10 blocks of time" in page.text
    subgroups = page.get_rows("Subgroups by 'half'")
    assert int(subgroups["early"]["Rows"]) < 40 and subgroups["late"]["Rows"] == "100"
    coverages = [row["Coverage"] for row in page.get_rows("lie inside").values()]
    assert [float(text[:-1]) for text in coverages] == pytest.approx([50, 80, 90, 95], abs=20)
    assert next(iter(page.get_rows("farthest outside"))) == "150"
    assert f"Seed {fitted.random_state:d}," in page.text
    assert "differs from the fitted estimator" in page.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"X": np.zeros((ROW_COUNT, 4, 4))}, "holds images"),
        ({"y": ["a"] * ROW_COUNT}, "every row has the label 'a'"),
        ({"y": Y[1:]}, "but y has 199"),
        ({"subgroups": ["sit"]}, "subgroups: .*'site'"),
        ({"subgroups": ["id"]}, "'id' does not divide the rows"),
        ({"subgroups": X.site}, "needs a name"),
        ({"subgroups": {"a": [1, 2]}}, r"subgroups\['a'\] has the shape"),
        ({"n_splits": 1}, "n_splits"),
        ({"groups": np.arange(ROW_COUNT) % 3}, "more than the 3 independent groups"),
        ({"times": X.site}, "times needs a number"),
        ({"path": "data.csv"}, "is not an .html file"),
        ({"path": "absent/report.html"}, "directory does not exist"),
    ],
)
def test_invalid_input_is_refused_and_no_file_changes(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "report.html", "data.csv":
        (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match=message):
        create_report(AMLClassifier(), **{"X": X, "y": Y, "path": "report.html"} | arguments)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old", "old"]


def test_a_constant_table_gets_a_warning_and_a_failure_keeps_that_report(tmp_path, monkeypatch):
    arguments = AMLRegressor(preset="fast"), np.ones((4, 1)), [1, 2, 3, 5], tmp_path / "a.html"
    create_report(*arguments, n_splits=2)
    page = ReportPage(tmp_path / "a.html")
    assert "not clearly better than that of a constant" in page.text
    monkeypatch.setattr(sections, "build_reproduction_section", lambda analysis: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        create_report(*arguments, n_splits=2)
    assert [ReportPage(path).text for path in tmp_path.iterdir()] == [page.text]


def test_an_absent_library_names_the_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(ImportError, match=r"'report' extra: pip install jinja2$"):
        create_report(CLASSIFIER, X, Y, tmp_path / "report.html")


MEASURING_SCRIPT = """
onload = () => document.body.textContent = JSON.stringify(Array.from(frames, frame => ({
    title: frame.document.title,
    scripts: frame.document.scripts.length,
    overflows: Array.from(frame.document.querySelectorAll("html, .table"))
        .filter(element => element.scrollWidth > element.clientWidth).length,
    drawn_charts: Array.from(frame.document.images).filter(image => image.naturalWidth).length,
})))
"""
PRINTED_WIDTH = 760
"""In pixels. At the font size of a screen, this holds less text than a line of A4 paper."""


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_a_browser_draws_every_chart_and_fits_every_table(
    classifier_report, regressor_report, tmp_path
):
    pages = classifier_report[0], regressor_report[0]
    frames = (
        f'<iframe width="{PRINTED_WIDTH}" src="{page.path.as_uri()}"></iframe>' for page in pages
    )
    (tmp_path / "frames.html").write_text(f"{''.join(frames)}<script>{MEASURING_SCRIPT}</script>")
    command = [
        *["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--dump-dom"],
        *["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"],
        *["--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}"],
        (tmp_path / "frames.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    results = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom)[1]))
    assert results == [
        {"title": title, "scripts": 0, "overflows": 0, "drawn_charts": len(page.chart_texts)}
        for page, title in zip(pages, ["Model report: </title>", "Model report"], strict=True)
    ]


@pytest.mark.parametrize(("excess", "expected"), [(1e-5, None), (0.1, "better"), (-0.1, "worse")])
def test_a_difference_ranks_two_models_only_if_it_shows_in_print(excess, expected):
    jackknife = Jackknife(np.arange(50), np.ones(50), variance_factor=1)
    losses = np.linspace(0.2, 0.3, 50)
    model, baseline = (
        {"brier": jackknife.estimate_positive(jackknife.average_rows(losses * factor))}
        for factor in (1, 1 + excess)
    )
    analysis = SimpleNamespace(predictions=SimpleNamespace(jackknife=jackknife), metrics=model)
    difference, direction = compare_metric(analysis, baseline, "brier")
    assert difference.low * difference.high > 0 and direction == expected
