"""ARFF, Parquet and JSON Lines keep the types that they declare."""

import gzip
from datetime import datetime

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from aml_learn.exceptions import FileError
from aml_learn.io import read_labels
from aml_learn.preprocessing import fit_schema
from tests.helpers.table_files import CLEAN_COLUMNS, infer_values, read_table


def test_arff_attributes_are_typed(read_content):
    head = "% café\n@relation r\n@attribute 'a b' {1, 2}\n@ATTRIBUTE n real\n@attribute s string\n"
    table = read_content(head + "@data\n1,2.5,'it\\'s, ok'\n% note\n2,?,é\n", "data.arff")
    assert infer_values(table) == {"a b": ["1", "2"], "n": [2.5, None], "s": ["it's, ok", "é"]}
    with pytest.raises(FileError, match="line 8 has 2 cells"):
        read_content(head + "@data\n1,2,a\n1,2\n", "data.arff")


def test_arff_follows_its_specification(read_content):
    content = """@relation r
    @attribute "a b"\t{Yes, YES, NA, "x, y"} % a comment
    @attribute day date "dd/MM/yyyy HH:mm"
    @attribute year DATE yyyy
    @attribute n numeric% another
    @attribute code string
    @data % rows
    Yes, "01/02/2024 10:30", 2020, 1.234, 007 % it's the first
      % indented
    YES\t'02/02/2024 00:00'\t2021\t?\t7
    NA ? ? 3 '50%'
    "x, y",?,?,4,'?'
    ?,?,?,5,?
    """
    assert infer_values(read_content(content, "data.arff")) == {
        "a b": ["Yes", "YES", "NA", "x, y", None],
        "day": [datetime(2024, 2, 1, 10, 30), datetime(2024, 2, 2), None, None, None],
        "year": [datetime(2020, 1, 1), datetime(2021, 1, 1), None, None, None],
        "n": [1.234, None, 3, 4, 5],
        "code": ["007", "7", "50%", "?", None],
    }
    with pytest.raises(FileError, match="line 11, column 'n': 'NA' is not a number"):
        read_content(content.replace("? 3", "? NA"), "data.arff")
    with pytest.raises(FileError, match=r"line 13, column 'code'.*unmatched quote"):
        read_content(content.replace("5,?", "5,'a"), "data.arff")


def test_parquet_keeps_its_types(read_content, tmp_path):
    expected = {**CLEAN_COLUMNS, "code": ["01", "02", "03", "04"]}
    pl.DataFrame(expected).with_row_index("__index_level_0__").write_parquet(tmp_path / "source")
    content = (tmp_path / "source").read_bytes()
    assert infer_values(read_content(content, "data [1].parquet")) == expected
    with pytest.raises(FileError, match="not a readable Parquet"):
        read_content(content[:-20], "data.parquet")


def test_parquet_bytes_are_decoded_and_lists_rejected(tmp_path):
    cells = {"words": [b"a", b"b"], "bytes": [b"\xff", b"a"], "lists": [[1], [2]]}
    pl.DataFrame(cells).write_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    assert read_labels(table, "words").tolist() == ["a", "b"]
    assert infer_values(table.drop_columns("lists"))["bytes"] == ["ff", "61"]
    with pytest.raises(FileError, match="'lists' holds List"):
        read_labels(table, "lists")


def test_parquet_keeps_pandas_types(tmp_path):
    months = pd.period_range("2024-01", periods=2, freq="M")
    cells = {
        "month": months,
        "zoned": months.start_time.tz_localize("UTC").tz_convert("+05:30"),
        "code": pd.Categorical([20, 10]),
        "level": pd.Categorical(["high", "low"], ["low", "high"], ordered=True),
    }
    pd.DataFrame(cells, pd.Index([9, 4], name="height")).to_parquet(tmp_path / "a.parquet")
    days = [datetime(2024, 1, 1), datetime(2024, 2, 1)]
    expected = {"month": days, "zoned": days, "code": ["20", "10"], "level": [1, 0]}
    assert infer_values(read_table(tmp_path / "a.parquet")) == expected


def test_parquet_keeps_the_order_of_an_arrow_dictionary(tmp_path):
    levels = pa.DictionaryArray.from_arrays([1, 0], ["low", "high"], ordered=True)
    parquet.write_table(pa.table({"level": levels}), tmp_path / "a.parquet")
    assert infer_values(read_table(tmp_path / "a.parquet")) == {"level": [1, 0]}


def test_json_lines_are_read_or_rejected(read_content):
    content = pl.DataFrame(CLEAN_COLUMNS).write_ndjson().replace(',"size":null', "")
    assert infer_values(read_content(content, "data.jsonl")) == CLEAN_COLUMNS
    assert (
        infer_values(read_content(gzip.compress(content.encode()), "data.jsonl.gz"))
        == CLEAN_COLUMNS
    )
    for bad in content[:-9], "[1]\n", "":
        with pytest.raises(FileError, match=r"data\.jsonl: "):
            read_content(bad, "data.jsonl")


@pytest.mark.parametrize("declaration", ["{a, 'b}', c d}", "{ a 'b}' \"c d\" } % {z}"])
def test_arff_rejects_an_undeclared_nominal_value(read_content, declaration):
    content = f"@attribute x {declaration}\n@attribute n real\n@data\na,1\n'b}}',2\nc d,3\n?,4\n"
    assert infer_values(read_content(content, "data.arff"))["x"] == ["a", "b}", "c d", None]
    for value in "A", "z":
        with pytest.raises(FileError, match=f"line 8, column 'x': '{value}' is not a value that"):
            read_content(f"{content}{value},5\n", "data.arff")


def test_parquet_ordered_integers_are_ordinal(tmp_path):
    levels = pd.Categorical([30, 5, 10, 5], ordered=True)
    pd.DataFrame({"level": levels}).to_parquet(tmp_path / "a.parquet")
    table = read_table(tmp_path / "a.parquet")
    (column,) = fit_schema(table)[0].columns
    assert (column.kind, column.categories) == ("ordinal", ("5", "10", "30"))
    assert table.notes == ["the file stores no order for 'level'; read in ascending order"]


def test_parquet_interval_column_is_rejected_by_name(tmp_path, capfd):
    rows = duckdb.sql("SELECT to_days(range::INT) AS wait, range AS n FROM range(3)")
    rows.write_parquet(str(tmp_path / "a.parquet"))
    with pytest.raises(FileError, match="column 'wait' is an INTERVAL"):
        read_table(tmp_path / "a.parquet")
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("value", ['["a", "b"]', '{"a": 1}', "[" * 200 + "]" * 200], ids=range(3))
def test_nested_json_value_is_rejected_unless_it_is_dropped(read_content, value):
    table = read_content(f'{{"n": 1}}\n\n{{"n": 2, "extras": {value}}}\n', "data.jsonl")
    assert infer_values(table.take_rows([1, 0]).drop_columns("extras")) == {"n": [2, 1]}
    with pytest.raises(FileError, match=r"line 3, column 'extras'.*drop the column with --ignore"):
        infer_values(table)


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (['{"a": NaN}'], "line 2 is not valid JSON"),
        (['{"a":' * 202 + "1" + "}" * 202], "line 2 .*nesting limit"),
        (["{" + ",".join(f'"{key}": 1' for key in range(25_000)) + "}"], "limit of 20,000"),
        ([f'{{"{key}": 1}}' for key in range(10_000)], "most lines lack most keys"),
    ],
    ids=["nan", "deep", "wide", "sparse"],
)
def test_json_lines_beyond_a_limit_are_rejected(read_content, lines, cause):
    with pytest.raises(FileError, match=cause):
        read_content("\n".join(['{"a": 1}', *lines]), "data.jsonl")


def test_json_values_of_mixed_types_are_kept(read_content):
    table = read_content(f'{{"a": 2.0, "b": 1}}\n{{"a": "x", "b": {2**200}}}\n', "data.jsonl")
    assert table.frame.rows() == [("2", "1"), ("x", str(2**200))]


def test_key_that_no_line_has_is_missing_unless_it_is_misspelled(read_content):
    training = read_content('{"rooms": 1, "area": 5}\n{"rooms": 2, "area": 9}\n', "data.jsonl")
    schema = fit_schema(training)[0]
    table = read_content('{"rooms": 3}', "data.jsonl", schema=schema)
    assert table.frame.to_dicts() == [{"rooms": 3, "area": None}]
    assert table.notes == ["no line has 'area'; read as missing values"]
    for line in '{"rooms": 3, "areas": 1}', '{"other": 1}':
        with pytest.raises(FileError, match="the model needs the column"):
            schema.transform(read_content(line, "data.jsonl", schema=schema))
