"""Users' text stays text in the output, and the keys of --json are fixed."""

from pathlib import Path

from aml_learn.cli.output import print_table
from tests.cli.datasets import HEADER, REGRESSION_FRAME, TRAIN_ROWS
from tests.helpers.command import write_csv

RULE_KEYS = ["text", "number", "clauses", "against", "support", "weights", "effect", "strength"]


def test_markup_formulas_and_control_characters_are_not_interpreted(cli):
    labels = {"né": "=1+1", "01": "[bold]\x1b[2J", "1.50": "-1"}
    rows = [[*row[:4], labels[row[4]]] for row in TRAIN_ROWS]
    write_csv("a.csv", rows, ["@id", "[/x]", *HEADER[2:]])
    lines = ["fit a.csv -t kind -m m", "evaluate m a.csv", "explain m", "explain m a.csv --row 1"]
    for result in map(cli, lines):
        assert "[bold]\\x1b[2J" in result.stdout and "\x1b" not in result.stdout
    result = cli("predict m a.csv --keep @id")
    assert set(result.predictions) == {"'=1+1", "[bold]\\x1b[2J", "-1"}
    assert result.rows[0][1] == "'@id"
    assert {row["prediction"] for row in cli("predict m a.csv --json").json} == set(labels.values())


def test_a_table_is_aligned_and_never_wrapped(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    long_name = "a long name " * 20 + ":smile:"
    print_table(["name", "n"], [[long_name, "1"], ["猫", "200"]])
    assert capsys.readouterr().out.splitlines() == [
        "name".ljust(len(long_name)) + "    n",
        long_name + "    1",
        "猫".ljust(len(long_name) - 1) + "  200",
    ]


def test_the_json_keys_of_a_classifier(cli):
    Path("rules.txt").write_text("if size < 0 then not né", encoding="utf-8")
    assert list(cli("fit train.csv -t kind -m m --knowledge rules.txt --json").json) == [
        *["model", "rows", "unlabelled_rows", "target", "task", "classes", "knowledge"],
        *["columns", "left_out", "image_shape", "atoms", "seconds"],
    ]
    assert list(cli("evaluate m test.csv --json").json) == [
        *["task", "rows", "accuracy", "macro_f1", "log_loss", "brier", "auc", "intervals"],
        *["classes", "class_rows", "precision", "recall", "f1", "confusion"],
        *["target", "unlabelled_rows", "training_rows"],
    ]
    summary = cli("explain m --json").json
    assert list(summary) == ["atoms", "importances", "knowledge", "rules"]
    assert list(summary["rules"][0]) == RULE_KEYS
    clause = summary["rules"][0]["clauses"][0]
    assert list(clause) == ["subject", "relation", "value", "or_missing", "width", "_text"]
    (explanation,) = cli("explain m test.csv --row 1 --json").json
    assert list(explanation) == [
        *["row", "line", "target", "prediction", "runner_up", "probabilities", "class_weighted"],
        *["lead", "baseline", "reasons", "others", "missing", "knowledge", "overruled", "scores"],
        *["misses", "bias", "rules", "rest"],
    ]
    assert list(explanation["reasons"][0]) == ["column", "value", "part", "words", "note"]
    assert list(explanation["rules"][0]) == RULE_KEYS


def test_the_json_keys_of_a_regressor(cli):
    REGRESSION_FRAME.assign(w=1, g=range(90), t=range(90)).to_csv("a.csv", index=False)
    flags = "-t y --weight w --group g --time t --increasing a --json"
    assert list(cli(f"fit a.csv -m m {flags}").json) == [
        *["model", "rows", "unlabelled_rows", "target", "task", "range", "weight", "group", "time"],
        *["monotone", "columns", "left_out", "image_shape", "atoms", "seconds"],
    ]
    scores = cli(f"evaluate a.csv --folds 2 {flags}").json
    assert list(scores) == [
        *[
            "task",
            "rows",
            "rmse",
            "mae",
            "r2",
            "intervals",
            "baseline",
            "target",
            "unlabelled_rows",
        ],
        *["weight", "group", "time", "folds"],
    ]
    assert list(scores["baseline"]) == ["rmse", "mae", "r2"]
