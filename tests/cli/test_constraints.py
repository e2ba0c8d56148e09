"""The options --increasing, --decreasing and --knowledge, and `aml prove`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from aml_learn import load
from tests.helpers.command import write_csv

RULE = "if age < 21 then loan is no"
FIT = "fit loans.csv --target loan --model m.aml"


@pytest.fixture(autouse=True)
def loan_files(cli):
    """Writes loans.csv, whose line 2 has no label and whose line 3 violates `RULE`."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.integers(21, 70, 150), "Debt": rng.integers(0, 50, 150)})
    frame.insert(0, "loan", np.where(frame.age - frame.Debt > 20, "yes", "no"))
    frame.loc[:1, ["loan", "age"]] = [[None, 30], ["yes", 19]]
    frame.to_csv("loans.csv", index=False)
    frame[1:].to_csv("headerless.csv", index=False, header=False)
    Path("rules.txt").write_bytes(f"\ufeff# Policy\r\n\r\n{RULE}\r\n".encode())


def test_fit_reports_and_saves_the_constraints(cli):
    flags = "--increasing age --decreasing debt --knowledge rules.txt"
    status, stdout, stderr = cli(f"{FIT} {flags}")
    assert not status and "1 training row breaks the knowledge" in stderr
    assert "The probability of 'yes' is non-increasing in: 'Debt'" in stdout
    assert f"Always holds: {RULE}  [violated on line 3]" in stdout
    model = load("m.aml")
    assert (model.monotonic_cst, model.knowledge) == ({"age": 1, "Debt": -1}, [RULE])
    assert model.predict_proba(pd.DataFrame({"age": [20], "Debt": [0]})).tolist() == [[1, 0]]
    assert cli(f"{FIT} {flags} --json").json["knowledge"] == {RULE: ["line 3"]}
    assert cli(f"evaluate loans.csv --target loan --folds 2 {flags}").status == 0


def test_a_column_position_refers_to_the_file(cli):
    summary = cli("fit headerless.csv -t 1 -m m.aml --decreasing 3 --json").json
    assert summary["monotone"] == {load("m.aml").columns_[1].name: -1}


def test_the_exit_status_of_prove_is_the_verdict(cli):
    cli(f"{FIT} --knowledge rules.txt")
    status, stdout, _ = cli("prove m.aml 'if age < 20 then not yes'")
    assert (status, stdout.split(":")[0]) == (0, "proved")
    status, stdout, _ = cli("prove m.aml 'if age < 30 then no' --json")
    assert (status, json.loads(stdout)["proved"]) == (3, None)

    frame = pd.read_csv("loans.csv").dropna()
    short_model = load("m.aml").set_params(max_conditions=8, knowledge=None)
    short_model.fit(frame[["age", "Debt"]], frame.loan).save("m.aml")
    assert cli("prove m.aml 'if age > 65 and Debt < 3 then yes'").status == 0
    status, stdout, _ = cli("prove m.aml 'if age > 50 then yes' --json")
    verdict = json.loads(stdout)
    assert list(verdict) == ["rule", "proved", "reason", "counterexample", "prediction"]
    row = verdict["counterexample"]
    assert status == 1 and row["age"] > 50 and short_model.predict(pd.DataFrame([row])) == ["no"]
    assert "the nearest is 'Debt'" in cli("prove m.aml 'if dept > 5 then no'").stderr


@pytest.mark.parametrize(
    ("flags", "rules", "message"),
    [
        ("--increasing agee", b"", "no column 'agee'"),
        ("--increasing loan", b"", "'loan' is not an input"),
        ("--increasing age --decreasing 2", b"", "both increasing and decreasing"),
        ("--knowledge absent.txt", b"", "absent.txt: No such file"),
        ("", b"# one\nif age 5 then no", "rules.txt: line 2: expected one of"),
        ("", b"if \xe2ge < 5 then no", "must be UTF-8"),
        ("", b"if age < 5 then no\nif Debt < 5 then yes", "rules out every class for a row where"),
    ],
)
def test_an_invalid_constraint_gives_one_line_and_no_model(cli, flags, rules, message):
    Path("rules.txt").write_bytes(rules)
    status, stdout, stderr = cli(f"{FIT} --knowledge rules.txt {flags}")
    assert status == 1 and not stdout and message in stderr.splitlines()[-1]
    assert not Path("m.aml").exists()


def test_prove_skips_the_numbers_that_denote_a_missing_value(cli):
    rows = [[x, "high" if x > 5 else "low"] for x in [-1, *range(12)] * 8]
    write_csv("a.csv", rows, ["x", "y"])
    assert cli("fit a.csv -t y -m m --missing -1 --max-conditions 2").status == 0
    assert cli("prove m 'if x <= 0 then low'").stdout.startswith("proved")
    for premise in "x <= 0", "x < 0", "x >= -1 and x < 0":
        assert cli(f"prove m 'if {premise} then high'").stdout.startswith("false")
