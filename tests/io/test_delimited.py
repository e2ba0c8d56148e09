"""Delimited text in any dialect gives the columns of a clean file, or an error with the cause."""

import gzip

import pytest

from aml_learn.exceptions import FileError
from aml_learn.io import delimited, limits, rows, streams
from tests.helpers.table_files import CLEAN_COLUMNS, CLEAN_CSV, infer_values


@pytest.mark.parametrize("names", [(), ("label",)])
@pytest.mark.parametrize(
    "content",
    [
        CLEAN_CSV,
        "\ufeff" + CLEAN_CSV.replace("\n", "\r\n"),
        CLEAN_CSV.replace("\n", "\r"),
        CLEAN_CSV.replace(",", "\t"),
        CLEAN_CSV.replace(",", "|"),
        CLEAN_CSV.replace(",", ", "),
        CLEAN_CSV.replace(",", ";").replace(".", ","),
        CLEAN_CSV.replace("\n", ",\n"),
        CLEAN_CSV.replace("\n", ",\n", 1),
        CLEAN_CSV.replace("no\n", "no\n\n,,,\n  \n"),
        CLEAN_CSV.replace(",,", ",?,"),
        CLEAN_CSV.replace(",,", ",NA,"),
        CLEAN_CSV.replace(",,", ", ,"),
        CLEAN_CSV.replace("1234.5", '"1,234.5"').replace("-12.25", "(12.25)"),
        "Sales, by city\n\n" + CLEAN_CSV,
        "Report,,,\nlabel,final,,\n,,,\n" + CLEAN_CSV,
        "sep=;\n" + CLEAN_CSV.replace(",", ";"),
    ],
)
def test_dialect_does_not_change_the_columns(read_content, content, names):
    assert infer_values(read_content(content, expected_names=names)) == CLEAN_COLUMNS


def test_gzip_and_other_encodings_are_read(read_content):
    assert (
        infer_values(read_content(gzip.compress(CLEAN_CSV.encode()), "data.CSV.gz"))
        == CLEAN_COLUMNS
    )
    assert (
        infer_values(read_content(CLEAN_CSV.encode("cp1252"), encoding="cp1252")) == CLEAN_COLUMNS
    )


def test_rows_keep_order_and_line_numbers_across_chunks(read_content, monkeypatch):
    monkeypatch.setattr(rows, "CHUNK_CELLS", 7)
    monkeypatch.setattr(streams, "MAX_LINE_LENGTH", 32)
    table = read_content('n,note\n0,"two\nlines"\n\n' + "".join(f"{n},a\n" for n in range(1, 400)))
    assert infer_values(table)["n"] == list(range(400))
    assert list(table.line_numbers) == [2, *range(5, 404)]
    assert table.notes == ["empty rows skipped: 1"]


@pytest.mark.parametrize(
    ("content", "row_count"),
    [
        ("1,2,a\n3,4,b\n5,6,a\n", 3),
        ("1,,\n3,4,b\n5,6,a\n7,8,b\n", 4),
        ("A title\n1,2,a\n3,4,b\n5,6,a\n", 3),
        ("low,red,a\nhigh,red,b\nlow,blue,a\n", 3),
        ("1  2  a\n3  4  b\n5  6  a\n", 3),
    ],
)
def test_first_row_of_a_headerless_file_is_data(read_content, content, row_count):
    table = read_content(content, expected_names=["3"])
    assert (table.has_header, table.shape, table.resolve_column("3")) == (
        False,
        (row_count, 3),
        "column 3",
    )


def test_numeric_header_is_detected_by_an_expected_name(read_content):
    content = "2019,2020,kind\n" + "1,2,a\n3,4,b\n" * 3
    assert read_content(content, expected_names=["Kind"]).names == ["2019", "2020", "kind"]
    with pytest.raises(FileError, match="--header or --no-header"):
        read_content(content)
    assert read_content(content, header=False).shape[0] == 7


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("a,b\n", "no row below"),
        (CLEAN_CSV + "2024-03-02,1\n", "line 6 has 2 cells"),
        (CLEAN_CSV + "2024-03-02,1,Rome,no,extra\n", "line 6 has 5 cells"),
        (CLEAN_CSV.replace("New", '"New', 1), "line 3 has an unmatched quote"),
        (CLEAN_CSV + "Total,1300,,\n", "line 6.*totals"),
        (CLEAN_CSV.replace("\n", "\nday,kg,,\n", 1), "line 2 looks like units"),
        (CLEAN_CSV.replace("city", "size"), "more than one column is named 'size'"),
        (CLEAN_CSV.replace(",,", ",about 3,"), "line 4, column 'size': 'about 3' is not a number"),
        (CLEAN_CSV.replace("02-03", "02-30"), "line 3, column 'when': '2024-02-30' is not a date"),
        ("a;b\n1,5;x\n2.5;x\n3,5;x\n4.5;x\n", "line 2, column 'a': '1,5' is not written as"),
        (CLEAN_CSV.replace("city", "*"), "rename column"),
        (CLEAN_CSV.encode("cp1252"), "--encoding"),
        (CLEAN_CSV.encode("utf-16"), "--encoding"),
    ],
)
def test_malformed_table_is_rejected_with_the_cause(read_content, content, cause):
    with pytest.raises(FileError, match=f"data.csv: .*{cause}"):
        infer_values(read_content(content))


def test_size_limits_are_enforced(read_content, monkeypatch):
    with pytest.raises(FileError, match="limit of 20,000"):
        read_content(",".join("1" * 20_001), header=False)
    monkeypatch.setattr(limits, "MAX_CELLS", 10)
    with pytest.raises(FileError, match="limit of 10 cells"):
        read_content(CLEAN_CSV)
    monkeypatch.setattr(rows, "CHUNK_CELLS", 4)
    with pytest.raises(FileError, match="limit of 10 cells"):
        read_content(CLEAN_CSV + "a ragged row, which is never reached\n")
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(FileError, match="limit of 1,000"):
        read_content(gzip.compress(b"\n" * 5000), "bomb.csv.gz")


@pytest.mark.parametrize(
    "content",
    [
        "1.5\t2\t0\n2.5\t\t3\t1\n3.5\t4\t1\n",
        "1.5\t\t2\t0\n2.5\t3\t1\n3.5\t4\t1\n",
        "1.5 2 0\n2.5 3 1 \n 3.5 4 1\n",
        "1.5   2\t0\n2.5   3\t1\n3.5   4\t1\n",
        "1.5 \t2 0\n2.5 3\t\t1\n3.5 4 1\n",
        '"a","b","c"\n"1",1.5,2,0\n"2",2.5,3,1\n"3",3.5,4,1\n',
        '"a" "b" "c"\n"Mazda RX4" 1.5 2 0\n"Fiat" 2.5 3 1\n"Volvo" 3.5 4 1\n',
    ],
)
def test_whitespace_separators_and_r_row_names_are_read(read_content, content):
    assert list(infer_values(read_content(content)).values()) == [
        [1.5, 2.5, 3.5],
        [2, 3, 4],
        [0, 1, 1],
    ]


def test_short_r_header_with_one_row_is_read(read_content):
    assert read_content("x y\n1 2.5 a\n").frame.to_dicts() == [{"x": "2.5", "y": "a"}]


def test_unpaired_quote_in_a_tsv_is_literal(read_content):
    cells = ['"big', "tin", '5" pipe', 'box"', '"', '"so" so']
    table = read_content("n\titem\n" + "".join(f"{n}\t{cell}\n" for n, cell in enumerate(cells)))
    assert table.frame["item"].to_list() == cells
    assert read_content('a\tb\n1\t"x\n\n2\ty\n3\tz"\n').frame["b"].to_list() == ['"x', "y", 'z"']
    table = read_content('item\tnote\n"a\nb"\t"c\nd"\n"say ""e"""\tf\ng\t"h\n\ni"\n', header=True)
    assert table.frame.rows() == [("a\nb", "c\nd"), ('say "e"', "f"), ("g", "h\n\ni")]


@pytest.mark.parametrize(
    "irregular_row", ["", "\n", ",,\n", '7,"two\nlines",x\n', '7, "a,b",x\n', "7,a,x,\n"]
)
def test_bulk_reader_matches_the_csv_module(read_content, monkeypatch, irregular_row):
    content = "Title\n\nn,note,y\n" + '1," a, ""b"" ",\n2,#c,é \n' * 400 + irregular_row + "3,d,x"
    fast = read_content(content)
    monkeypatch.setattr(delimited, "_read_regular_lines", lambda *_: None)
    slow = read_content(content)
    assert fast.frame.equals(slow.frame) and fast.frame.row(0) == ("1", 'a, "b"', "")
    assert (fast.line_numbers.tolist(), fast.notes) == (slow.line_numbers.tolist(), slow.notes)


def test_late_error_in_a_long_file_is_reported(read_content):
    for row, cause in ("1\n", "has 1 cells"), ("1,2,3\n", "has 3 cells"), ('"1,2\n', "quote"):
        with pytest.raises(FileError, match=f"line 802 .*{cause}"):
            read_content("a,b\n" + "1,2\n" * 800 + row)
