"""A file's columns are matched to a schema by the routine that also matches frames."""

import pytest

from aml_learn.exceptions import FileError
from aml_learn.preprocessing import IgnoredColumn, NumberColumn, TableSchema


def make_schema(*names, ignored=()):
    columns = [(IgnoredColumn if name in ignored else NumberColumn)(name) for name in names]
    return TableSchema(tuple(columns), has_names=True)


@pytest.mark.parametrize(
    ("schema", "expected"),
    [
        (make_schema("column 2", "column 3", "column 4"), [0, 1, 2]),
        (make_schema("column 1", "column 3"), [0, 2]),
        (make_schema("1", "2"), [1, 2]),
        (make_schema("0", "1", "2", "3", ignored=["1"]), [0, None, 1, 2]),
    ],
    ids=["inputs only", "with the target", "pandas numbering", "without the ignored column"],
)
def test_headerless_file_is_matched_by_position(read_content, schema, expected):
    assert schema.match_columns(read_content("1,2,3\n4,5,6\n")) == expected


@pytest.mark.parametrize(
    ("names", "content", "message"),
    [
        (["column 1"], "1,2,3\n4,5,6\n", "3 columns, but the model takes 1 by position"),
        (["column 1"], "a,b\n1,2\n", "the column 'column 1'; .*--no-header"),
        (["age", "size"], "1,2\n3,4\n", "the columns 'age', 'size'; .*needs a header"),
        (["age", "height"], "AGE,heigth\n1,2\n", "the column 'height'; did you mean 'heigth'"),
    ],
)
def test_mismatch_is_reported_with_advice(read_content, names, content, message):
    with pytest.raises(FileError, match=f"data.csv: .*{message}"):
        make_schema(*names).transform(read_content(content))
