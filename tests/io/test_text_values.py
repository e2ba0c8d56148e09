"""The types and labels that are inferred from a file's text."""

from datetime import datetime, timedelta

import pytest

from aml_learn.exceptions import FileError
from aml_learn.io import read_labels
from aml_learn.preprocessing import fit_schema
from tests.helpers.table_files import CLEAN_COLUMNS, decode_columns, infer_values


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["9007199254740993", "?", "9007199254740992"], [1, None, 0]),
        (["9007199254740993", "NaN", "9007199254740992"], [1, None, 0]),
        (["0,25", "NA", ".", "-1,5"], [0.25, None, None, -1.5]),
        (["a1", "b2", "a1"], ["a1", "b2", "a1"]),
        (["0/1", "1/1", "0/1"], ["0/1", "1/1", "0/1"]),
        (["1e-12", "inf", "-"], [1e-12, float("inf"), None]),
        (["1.234,5", "2"], [1234.5, 2]),
        (["1.234", "2,5"], [1234, 2.5]),
        (["1\u00a0234,5", "−2"], [1234.5, -2]),
        (["$1,200.50", "-$3"], [1200.5, -3]),
        (["12 kg", "7 kg"], [12, 7]),
        (["12 kg", "7 lb"], ["12 kg", "7 lb"]),
        (["1", "2", "1", "2", "3+"], ["1", "2", "1", "2", "3+"]),
        (["None", "Yes", "YES", "Yes", "NA"], ["None", "Yes", "Yes", "Yes", None]),
        (["18:00:00", "1:30 pm"], [timedelta(hours=18), timedelta(hours=13.5)]),
    ],
)
def test_cells_are_parsed(infer_column, cells, values):
    assert infer_column(*cells, header=True) == values


@pytest.mark.parametrize(
    "date_format",
    ["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"],
)
def test_date_formats_are_parsed(infer_column, date_format):
    assert (
        infer_column(*(day.strftime(date_format) for day in CLEAN_COLUMNS["when"]))
        == CLEAN_COLUMNS["when"]
    )


def test_zoned_times_are_converted_to_utc(infer_column):
    cells = ["2024-01-01T12:00:00.25Z", "2024-01-01 12:00+05:30", "2024-01-01 12:00:00-0030"]
    times = [(12, 0, 0, 250_000), (6, 30), (12, 30)]
    assert infer_column(*cells) == [datetime(2024, 1, 1, *time) for time in times]


@pytest.mark.parametrize(
    ("cells", "flag", "override", "first"),
    [
        (["1,234", "5"], "--decimal", {"decimal_mark": "."}, 1234),
        (["1.234", "5"], "--decimal", {"decimal_mark": ","}, 1234),
        (["01/02/2024", "03/04/2024"], "--date-order", {"date_order": "mdy"}, datetime(2024, 1, 2)),
        (["24/01/15", "24/02/28"], "--date-order", {"date_order": "ymd"}, datetime(2024, 1, 15)),
    ],
)
def test_ambiguous_cells_require_an_override(infer_column, cells, flag, override, first):
    with pytest.raises(FileError, match=f"line 2, column 'x'.*{flag}"):
        infer_column(*cells)
    assert infer_column(*cells, **override)[0] == first


def test_another_column_resolves_an_ambiguous_format(read_content):
    values = infer_values(read_content("a;b;c;d\n1,234;0,5;01/02/2024;25/02/2024\n2;1;;\n"))
    assert (values["a"], values["c"]) == ([1.234, 2], [datetime(2024, 2, 1), None])


def test_point_is_the_default_decimal_mark(read_content):
    assert infer_values(read_content("a,b\n1.234,x\n2,y\n"))["a"] == [1.234, 2]
    assert infer_values(read_content('a,b\n1.234,"0,5"\n2,1\n'))["a"] == [1234, 2]


def test_fitted_schema_determines_the_type(read_content):
    schema, _ = fit_schema(read_content("code,size,flag\n007,1,true\nx,2,false\n2,3,true\n"))
    table = read_content("code,size,flag\n7,1,TRUE\n2.0,3,\n")
    assert decode_columns(schema, schema.transform(table)) == {
        "code": ["007", "2"],
        "size": [1, 3],
        "flag": [1, None],
    }
    with pytest.raises(FileError, match="line 2, column 'size': 'big' is not a number"):
        schema.transform(read_content("code,size,flag\n007,big,TRUE\n"))


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["01", "1.50", "01", "01", "NA"], ["01", "1.50", "01", "01", None]),
        (["yes", "NA", "?", "None"], ["yes", None, None, "None"]),
        (["EU", "NA", ""], ["EU", "NA", None]),
        (["APAC", "NA", "EMEA"], ["APAC", "NA", "EMEA"]),
        (["YES", "NA", "NO"], ["YES", None, "NO"]),
    ],
)
def test_labels_keep_their_spelling(read_content, cells, labels):
    table = read_content("x,y\n" + "".join(f"1,{cell}\n" for cell in cells))
    assert read_labels(table, "y").tolist() == labels


@pytest.fixture
def infer_column(read_content):
    def infer_from_cells(*cells, **options):
        content = "x;y\n" + "".join(f"{cell};a\n" for cell in cells)
        return infer_values(read_content(content, **options))["x"]

    return infer_from_cells
