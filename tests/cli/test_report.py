"""`aml report`."""

import hashlib
import shlex
import sys
from pathlib import Path

import numpy as np

from tests.cli.datasets import HEADER, TRAIN_ROWS
from tests.helpers.command import write_csv
from tests.helpers.reports import ReportPage


def test_the_report_agrees_with_evaluate_and_gives_its_own_command(cli):
    rows = [[*row, f"site {index % 4}"] for index, row in enumerate(TRAIN_ROWS)]
    rows[0][4], rows[1][4] = "", "a class of one row"
    write_csv("my data.csv", rows, [*HEADER, "site"])
    flags = "-t kind --group site --ignore day --folds 2 --preset fast --missing -1"
    result = cli(f"report 'my data.csv' -o a.html --subgroup site {flags}")
    assert (result.status, result.stdout) == (0, "Saved the report as a.html\n")
    page, scores = ReportPage("a.html"), cli(f"evaluate 'my data.csv' {flags} --json").json
    low, high = scores["intervals"]["log_loss"]
    expected = f"{scores['log_loss']:.3f} {low:.3f} to {high:.3f}"
    assert page.get_rows("on the same folds")["Log loss"]["This model"] == expected
    subgroups = page.get_rows("Subgroups by 'site'")
    assert [row["Rows"] for row in subgroups.values()] == ["29", "30", "30", "30", "119"]
    assert list(page.get_rows("lowest held-out probability")) == ["3"]
    assert "119 used; left out: 1 with no target" in page.text
    assert hashlib.sha256(Path("my data.csv").read_bytes()).hexdigest() in page.text
    command = page.text[page.text.index("aml report") : page.text.index("It trains")]
    assert shlex.split(command.replace("\\", "")) == [
        *["aml", "report", "my data.csv", "--target=kind", "--output=a.html", "--subgroup=site"],
        *["--folds=2", "--group=site", "--ignore=day", "--preset=fast", "--missing=-1"],
    ]


def test_errors_name_their_cause_and_keep_the_data(cli, monkeypatch):
    content = Path("train.csv").read_bytes()
    assert "is not an .html file" in cli("report train.csv -t kind -o train.csv").error
    assert Path("train.csv").read_bytes() == content
    assert "no column 'shape'" in cli("report train.csv -t kind -o a.html --subgroup shape").error
    np.savez("images.npz", X=np.zeros((4, 3, 3), np.uint8), y=[0, 1, 0, 1])
    assert "holds images" in cli("report images.npz -o a.html").error
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "pip install matplotlib" in cli("report train.csv -t kind -o a.html").error
    assert not Path("a.html").exists()
