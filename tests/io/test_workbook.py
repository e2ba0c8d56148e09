"""Excel and OpenDocument workbooks."""

import zipfile
from datetime import datetime, time, timedelta

import polars as pl
import pytest
import xlsxwriter

from aml_learn.exceptions import FileError
from aml_learn.io import read_labels
from aml_learn.preprocessing import NumberColumn, TableSchema, fit_schema
from tests.helpers.table_files import CLEAN_COLUMNS, infer_values, read_table


def test_sheet_is_selected_by_name_or_position(tmp_path, read_content):
    more = {"tiny": [1e-12, 1.234, 0.1234567890123, None], "at": [time(9, 30), time(18)] * 2}
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        book.add_worksheet("Notes").write_column(0, 0, ["note", "a", "b"])
        sheet = book.add_worksheet("Data")
        sheet.write(0, 0, "Sales")
        pl.DataFrame(CLEAN_COLUMNS | more).write_excel(book, sheet, position="B3")
    expected = CLEAN_COLUMNS | more | {"at": [timedelta(hours=9.5), timedelta(hours=18)] * 2}
    for sheet_name in "Data", "2":
        table = read_table(path, sheet=sheet_name)
        assert infer_values(table) == expected and table.line_numbers.tolist() == [4, 5, 6, 7]
    assert "--sheet chooses among 'Notes', 'Data'" in read_table(path).notes[-1]
    with pytest.raises(FileError, match="did you mean 'Data'"):
        read_table(path, sheet="Dat")
    with pytest.raises(FileError, match="not a readable workbook"):
        read_content(path.read_bytes()[:-30], "b.xlsx")


@pytest.mark.parametrize("date_1904", [False, True])
@pytest.mark.parametrize(
    ("number_format", "days"),
    [("[h]:mm:ss", [0.25, 1.5, 60.5, -0.5]), ("[h]:mm", [2, 400.25]), ("hh:mm", [0.75, 1.25])],
)
def test_durations_of_any_length_are_read(tmp_path, number_format, days, date_1904):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx", {"date_1904": date_1904}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(2, 1, ["took", "born"])
        sheet.write_column(3, 1, days, book.add_format({"num_format": number_format}))
        born = [datetime(1905, 1, 1 + row) for row in range(len(days))]
        sheet.write_column(3, 2, born, book.add_format({"num_format": "yyyy-mm-dd"}))
    assert infer_values(read_table(path)) == {"took": list(map(timedelta, days)), "born": born}


def test_numeric_cells_ignore_decimal_commas_in_text_cells(tmp_path):
    def read_sheet(*rows):
        pl.DataFrame(rows, ["true", "text"], orient="row").write_excel(tmp_path / "a.xlsx")
        return read_table(tmp_path / "a.xlsx")

    schema, encoded = fit_schema(read_sheet((1.125, "1,5"), (2.375, "1.125")))
    assert encoded.numeric.tolist() == [[1.125, 1.5], [2.375, 1125]]
    assert schema.transform(read_sheet((8.125, "8.500"))).numeric.tolist() == [[8.125, 8500]]
    assert schema.transform(read_sheet((8.125, 8.125))).numeric.tolist() == [[8.125, 8.125]]


def test_open_document_sheet_is_read(tmp_path):
    def format_row(*cells):
        typed = [
            f'<table:table-cell office:value-type="float" office:value="{cell}"/>'
            if isinstance(cell, float)
            else f'<table:table-cell office:value-type="time" office:time-value="{cell}"/>'
            if cell.startswith("PT")
            else f'<table:table-cell office:value-type="string" office:string-value="{cell}"/>'
            for cell in cells
        ]
        return f"<table:table-row>{''.join(typed)}</table:table-row>"

    rows = format_row("size", "kind", "took") + format_row(1.234, "a", "PT06H30M00S")
    rows += format_row(2.0, "b", "PT36H00M00S")
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="S">{rows}</table:table>')
    took = [timedelta(hours=6.5), timedelta(hours=36)]
    expected = {"size": [1.234, 2], "kind": ["a", "b"], "took": took}
    assert infer_values(read_table(tmp_path / "a.ods")) == expected


@pytest.mark.parametrize("row_count", [2, 100])
def test_numeric_cells_keep_their_text_and_their_decimal_point(tmp_path, row_count):
    values = [1.125, 2.375] * (row_count // 2)
    pl.DataFrame({"x": values, "y": values}).write_excel(tmp_path / "a.xlsx")
    table = read_table(tmp_path / "a.xlsx", decimal_mark=".")
    assert read_labels(table, "y").tolist() == list(map(str, values))
    assert infer_values(table.take_rows([1, 0]))["x"] == [2.375, 1.125]
    schema = TableSchema((NumberColumn("x", convention=","),), has_names=True)
    assert schema.transform(read_table(tmp_path / "a.xlsx")).numeric[:, 0].tolist() == values


def test_numeric_header_matches_its_padded_name_in_a_saved_model(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        for index, row in enumerate([["site", 400.125, 1.1], ["a", 1, 2], ["b", 3, 4]]):
            sheet.write_row(index, 0, row)
    assert read_table(path, header=True).find_columns(["400.1250", "1.10"]) == [1, None]
