"""`aml drift`."""

import json

import pytest

from tests.helpers.loans import make_loans


@pytest.fixture
def loans(cli):
    """Writes loans.aml, and returns 50 more rows."""
    X, scores = make_loans(350, seed=0)
    X[:300].assign(repaid=scores[:300] > 0).to_csv("loans.csv", index=False)
    assert cli("fit loans.csv --target repaid --model loans.aml --preset fast").status == 0
    return X[300:]


def test_exit_status_says_whether_data_drifted(cli, loans):
    loans.to_csv("new.csv", index=False)
    assert cli("drift loans.aml new.csv --json").json["drift"] is False
    loans.assign(debt=loans.debt * 100).to_csv("new.csv", index=False)
    result = cli("drift loans.aml new.csv")
    assert result.status == 1 and "debt > " in result.stdout and result.stderr == ""
    document = json.loads(cli("drift loans.aml new.csv --json").stdout)
    assert document["drifted_columns"] == ["debt"] and document["rows"] == 50
    assert document["findings"][0]["fraction"] > document["findings"][0]["training_fraction"]


def test_group_and_alpha_options(cli, loans):
    loans[:8].assign(person=range(8)).loc[loans.index[:8].repeat(40)].to_csv("new.csv", index=False)
    assert cli("drift loans.aml new.csv").status == 1
    assert cli("drift loans.aml new.csv --group person").status == 0
    assert "'nobody'" in cli("drift loans.aml new.csv --group nobody").error
    assert cli("drift loans.aml new.csv --alpha 1").status == 2
