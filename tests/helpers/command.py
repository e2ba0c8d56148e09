"""Run the `aml` command, and write the files that it reads."""

import csv
import io
import json
import subprocess
import sys
import warnings
from typing import NamedTuple

from aml_learn.cli.main import run_command


class CommandResult(NamedTuple):
    """A finished command. The properties assert that it succeeded or, for `error`, failed."""

    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.status == 0, self.stderr
        return json.loads(self.stdout)

    @property
    def rows(self):
        assert self.status == 0, self.stderr
        return list(csv.reader(io.StringIO(self.stdout)))

    @property
    def predictions(self):
        header, *rows = self.rows
        assert header[0] == "prediction"
        return [row[0] for row in rows]

    @property
    def error(self):
        assert self.status != 0 and self.stdout == "" and self.stderr.count("\n") == 1
        return self.stderr


def run_aml(capsys, *arguments):
    """Run the command in this process. Its warnings go to `stderr`, as they do for a user."""
    with warnings.catch_warnings(action="default", category=UserWarning):
        status = run_command(list(map(str, arguments)))
    return CommandResult(status, *capsys.readouterr())


def trace_imports(*arguments):
    """Run the command in a new process, and return the modules that it imported and its stdout."""
    command = [sys.executable, "-X", "importtime", "-m", "aml_learn", *arguments]
    process = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.split("|")[-1].strip() for line in process.stderr.splitlines()}, process.stdout


def write_csv(path, rows, header, **dialect):
    """Write `rows` under `header`, which may be None."""
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows([header, *rows] if header else rows)
