"""Turn --increasing, --decreasing and --knowledge into estimator parameters."""

from pathlib import Path

from aml_learn.cli.options import TrainingOptions
from aml_learn.constraints.parser import parse_rule, split_rule_texts
from aml_learn.exceptions import FileError
from aml_learn.io import FileTable

MAX_RULE_FILE_BYTES = 10**7


def build_monotonic_cst(
    table: FileTable, X: FileTable, options: TrainingOptions
) -> dict[str | int, int] | None:
    """Return `monotonic_cst` for X, the feature columns of the file's whole `table`."""
    signs: dict[str | int, int] = {}
    for requested_columns, sign in (options.increasing, 1), (options.decreasing, -1):
        for name in map(table.resolve_column, requested_columns or ()):
            if name not in X.frame.columns:
                raise FileError(table.path, f"{name!r} is not an input, so it cannot be monotonic")
            key = name if X.has_header else X.frame.columns.index(name)
            if signs.setdefault(key, sign) != sign:
                raise ValueError(f"column {name!r} cannot be both increasing and decreasing")
    return signs or None


def read_rule_file(path: Path, *, is_regression: bool) -> list[str]:
    """Return the rules in a file, one per line. A syntax error raises `FileError` with its line."""
    with path.open("rb") as file:
        content = file.read(MAX_RULE_FILE_BYTES + 1)
    if len(content) > MAX_RULE_FILE_BYTES:
        raise FileError(path, f"a file of rules may have at most {MAX_RULE_FILE_BYTES:,} bytes")
    try:
        lines = content.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise FileError(path, "a file of rules must be UTF-8 text") from None
    rules = []
    for line_number, line in enumerate(lines, 1):
        for rule in split_rule_texts(line):  # None for a comment or an empty line.
            try:
                parse_rule(line, is_regression)
            except ValueError as error:
                raise FileError(path, f"line {line_number}: {error}") from None
            rules.append(rule)
    return rules
