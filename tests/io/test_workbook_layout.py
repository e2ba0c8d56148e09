"""Hidden sheets, merged ranges, number formats and far cells, in each workbook format."""

import re
import zipfile
from dataclasses import dataclass, field
from datetime import datetime

import pytest
import xlsxwriter
import xlwt

from aml_learn.exceptions import FileError
from aml_learn.io import read_labels
from aml_learn.preprocessing import fit_schema
from tests.helpers.table_files import infer_values, read_table

DATA = [["dose", "temp", "passed"], [4.5, 31, "yes"], [2.5, 36, "no"], [3.25, 20, "no"]]
KEY = [["Column", "Meaning"], ["dose", "Amount given"], ["passed", "Whether it passed"]]


class Percent(float):
    pass


@dataclass
class SheetContent:
    rows: list
    merged: dict = field(default_factory=dict)
    """By the indices of a merged range's first cell, its height and width."""
    far_cell: tuple = ()
    is_hidden: bool = False

    def list_cells(self):
        cells = [(i, j, value) for i, row in enumerate(self.rows) for j, value in enumerate(row)]
        cells += [(*self.far_cell, "x")] if self.far_cell else []
        return [cell for cell in cells if cell[2] is not None]


def write_xlsx(path, sheets):
    with xlsxwriter.Workbook(path) as book:
        percent = book.add_format({"num_format": "0.0%"})
        for name, content in sheets.items():
            sheet = book.add_worksheet(name)
            for (row, column), (height, width) in content.merged.items():
                sheet.merge_range(row, column, row + height - 1, column + width - 1, "")
            for row, column, value in content.list_cells():
                sheet.write(row, column, value, percent if isinstance(value, Percent) else None)
            sheet.hide() if content.is_hidden else sheet.activate()


def write_xls(path, sheets):
    book = xlwt.Workbook()
    for name, content in sheets.items():
        sheet = book.add_sheet(name, cell_overwrite_ok=True)
        sheet.visibility = int(content.is_hidden)
        for (row, column), (height, width) in content.merged.items():
            sheet.merge(row, row + height - 1, column, column + width - 1)
        for row, column, value in content.list_cells():
            code = "0.0%" if isinstance(value, Percent) else "General"
            sheet.write(row, column, value, xlwt.easyxf(num_format_str=code))
    book.save(path)


def format_ods_cell(value, height=1, width=1):
    spans = f'table:number-rows-spanned="{height}" table:number-columns-spanned="{width}"'
    if value is None:
        return "<table:table-cell/>"
    if isinstance(value, str):
        attributes = f'office:value-type="string" office:string-value="{value}"'
        attributes = f'table:formula="of:{value}"' if value.startswith("=") else attributes
    else:
        value_type = "percentage" if isinstance(value, Percent) else "float"
        attributes = f'office:value-type="{value_type}" office:value="{value}"'
    return f"<table:table-cell {attributes} {spans}/>"


def write_ods(path, sheets):
    xml = '<style:style style:name="hidden" style:family="table">'
    xml += '<style:table-properties table:display="false"/></style:style>'
    for name, content in sheets.items():
        style = 'table:style-name="hidden"' if content.is_hidden else ""
        xml += f'<table:table table:name="{name}" {style}>'
        for i, row in enumerate(content.rows):
            cells = (format_ods_cell(x, *content.merged.get((i, j), ())) for j, x in enumerate(row))
            xml += f"<table:table-row>{''.join(cells)}</table:table-row>"
        if content.far_cell:
            row, column = content.far_cell
            xml += f'<table:table-row table:number-rows-repeated="{row - len(content.rows)}">'
            xml += "<table:table-cell/></table:table-row><table:table-row>"
            xml += f'<table:table-cell table:number-columns-repeated="{column}"/>'
            xml += f"{format_ods_cell('x')}</table:table-row>"
        xml += "</table:table>"
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f"<office:document>{xml}</office:document>")


def rewrite_first_sheet(path, pattern, replacement):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name).decode() for name in archive.namelist()}
    name = "xl/worksheets/sheet1.xml"
    members[name], count = re.subn(pattern, replacement, members[name])
    assert count
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


WRITERS = {"xlsx": write_xlsx, "xls": write_xls, "ods": write_ods}


@pytest.fixture(params=WRITERS)
def write_book(request, tmp_path):
    def write_sheets(**sheets):
        WRITERS[request.param](path := tmp_path / f"a.{request.param}", sheets)
        return path

    return write_sheets


def test_hidden_and_empty_sheets_are_skipped_unless_requested(write_book):
    old = SheetContent(DATA[:3], is_hidden=True)
    path = write_book(Old=old, Empty=SheetContent([]), Data=SheetContent(DATA))
    for names in (), ["passed"], ["3"]:
        assert read_table(path, expected_names=names).shape == (3, 3)
    assert read_table(path, sheet="1").shape == (2, 3)


def test_sheet_with_the_target_in_its_header_is_read(write_book):
    path = write_book(Key=SheetContent(KEY), Data=SheetContent(DATA))
    table = read_table(path, expected_names=["Passed"])
    assert table.names == DATA[0] and table.notes[-1].startswith("read the sheet 'Data'")


def test_several_candidate_sheets_stop_training_but_not_a_model(write_book):
    path = write_book(Key=SheetContent(KEY), A=SheetContent(DATA[:3]), B=SheetContent(DATA))
    with pytest.raises(FileError, match=r"the sheets 'A', 'B' each have 'passed'.*--sheet"):
        read_table(path, expected_names=["passed"])
    schema = fit_schema(read_table(path, sheet="B"))[0]
    assert read_table(path, schema=schema, expected_names=DATA[0]).shape == (2, 3)


def test_merged_ranges_are_filled_only_in_the_body(write_book):
    rows = [
        [None, "Trial"],
        [None, "site", "weight", None],
        [None, None, "before", "after"],
        [None, "north", 1.125, None],
        [None, None, 3, 4],
        [None, "south", 5, 6],
        [None, None, None, 7],
        [None],
        [None, "Source: lab"],
    ]
    merged = {(0, 1): (1, 3), (1, 1): (2, 1), (1, 2): (1, 2), (3, 1): (2, 1), (3, 2): (1, 2)}
    merged |= {(5, 1): (2, 1), (5, 2): (2, 1), (8, 1): (1, 3)}
    table = read_table(write_book(Data=SheetContent(rows, merged)), expected_names=["site"])
    assert table.number_masks["after"].all()
    assert infer_values(table) == {
        "site": ["north", "north", "south", "south"],
        "before": [1.125, 3, 5, 5],
        "after": [1.125, 4, 6, 7],
    }


def test_whitespace_and_notes_add_no_column_to_a_sheet_with_no_header(write_book):
    rows = [[" ", 1, 2], [None, 3, 5, " "], [None, 6, 7], [None, 4, 9, None, None, 0.31]]
    table = read_table(write_book(Data=SheetContent(rows)))
    assert infer_values(table) == {"column 1": [1, 3, 6, 4], "column 2": [2, 5, 7, 9]}


@pytest.mark.parametrize("repeat_count", [1, 40])
def test_percent_cells_are_read_in_the_unit_of_the_model(write_book, read_content, repeat_count):
    rows = [[Percent(0.85), Percent(0.5)], [Percent(0.07), 0.25]] * repeat_count
    table = read_table(write_book(Data=SheetContent([["rate", "mixed"], *rows])))
    assert infer_values(table) == {
        "rate": [85, 7] * repeat_count,
        "mixed": [0.5, 0.25] * repeat_count,
    }
    for training, expected in ("10%\n20%", [7, 85]), ("0.1\n0.2", [0.07, 0.85]):
        schema = fit_schema(read_content(f"rate\n{training}"))[0]
        assert schema.transform(table.take_rows([1, 0])).numeric[:, 0].tolist() == expected


def test_far_cell_is_rejected_and_a_near_one_skipped(write_book):
    with pytest.raises(FileError, match=r"only 13 of 16,777,216 cells.*'Data' extends to IV65536"):
        read_table(write_book(Data=SheetContent(DATA, far_cell=(65_535, 255))))
    table = read_table(write_book(Data=SheetContent(DATA, far_cell=(999, 255))))
    assert table.shape == (3, 3)


def test_truncated_workbook_is_rejected(write_book):
    path = write_book(Data=SheetContent(DATA))
    path.write_bytes(path.read_bytes()[:700])
    with pytest.raises(FileError, match="not a readable workbook"):
        read_table(path)


@pytest.mark.parametrize("cached", ["", "<v></v>"])
def test_formula_with_no_cached_value_is_rejected(tmp_path, cached):
    sheets = {"Data": SheetContent([*DATA, [1, "=A2*2", "no"]])}
    write_xlsx(tmp_path / "a.xlsx", sheets)
    write_ods(tmp_path / "a.ods", sheets)
    assert read_table(tmp_path / "a.xlsx").frame["temp"][-1] == "0"
    rewrite_first_sheet(tmp_path / "a.xlsx", "</f><v>0</v>", f"</f>{cached}")
    for name in "a.xlsx", "a.ods":
        with pytest.raises(FileError, match="sheet 'Data', cell B5: the formula has no cached"):
            read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("cell_type", "cached"), [("str", ""), ("e", "#SPILL!"), ("str", "#CALC!")]
)
def test_formula_that_gave_empty_text_or_an_error_is_missing(tmp_path, cell_type, cached):
    write_xlsx(path := tmp_path / "a.xlsx", {"Data": SheetContent([*DATA, [1, "=A2", "no"]])})
    rewrite_first_sheet(path, "><f>A2</f><v>0", f' t="{cell_type}"><f>A2</f><v>{cached}')
    assert infer_values(read_table(path))["temp"] == [31, 36, 20, None]


def test_cells_with_no_reference_follow_each_other(tmp_path):
    rows = [["n", "rate"], [1, Percent(0.5)], [2, Percent(0.25)]]
    write_xlsx(path := tmp_path / "a.xlsx", {"Data": SheetContent(rows)})
    rewrite_first_sheet(path, r' r="\w+"', "")
    assert infer_values(read_table(path)) == {"n": [1, 2], "rate": [50, 25]}


def test_zero_date_is_missing_and_a_quoted_percent_sign_is_text(tmp_path):
    born = [datetime(1905, 3, 1), datetime(1912, 7, 9)]
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["born", "score"])
        sheet.write_column(1, 0, [*born, 0], book.add_format({"num_format": "yyyy-mm-dd"}))
        sheet.write_column(1, 1, [85, 7, 9], book.add_format({"num_format": '0"%"'}))
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
    assert infer_values(read_table(path)) == {"born": [*born, None], "score": [85, 7, 9]}


def test_saved_padded_categories_and_classes_match_numeric_cells(write_book, read_content):
    training = read_content("size\n1.1250\n-2.3750\nlarge\nsmall\n", header=True)
    schema = fit_schema(training.take_rows([0, 1, 2, 3] * 5))[0]
    table = read_table(write_book(Data=SheetContent([["size"], [1.125], [-2.375]])))
    categories = schema.columns[0].categories
    assert [categories[code] for code in schema.transform(table).codes[:, 0]] == [
        "1.1250",
        "-2.3750",
    ]
    assert read_labels(table, "size", categories).tolist() == ["1.1250", "-2.3750"]
