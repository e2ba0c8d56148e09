"""Two-row headers, and notes beside and below a table."""

import pytest

from aml_learn.exceptions import FileError

BODY = "1,71,62,70,81,7\n2,72,73,75,70,10\n3,64,66,61,76,5\n4,80,79,77,59,16\n"
JOINED_NAMES = ["id", "Before weight", "Before pulse", "After weight", "After pulse", "score"]


@pytest.mark.parametrize("expected_names", [(), ["score"], ["After pulse"], JOINED_NAMES])
@pytest.mark.parametrize(
    "header",
    [
        ",Before,,After,,\nid,weight,pulse,weight,pulse,score\n",
        "id,Before,,After,,score\n,weight,pulse,weight,pulse,\n",
        "Trial,,,,,\nid,Before,Before,After,After,score\n,weight,pulse,weight,pulse,\n",
    ],
)
def test_two_header_rows_are_joined(read_content, header, expected_names):
    table = read_content(header + BODY, expected_names=expected_names)
    assert (table.names, table.shape) == (JOINED_NAMES, (4, 6))


def test_unique_and_positional_names_are_not_changed_by_the_row_above(read_content):
    content = "id,Before,,After,,\n,a,b,c,d,e\n" + BODY
    assert read_content(content, expected_names=["e"]).names == ["id", *"abcde"]
    names = ["column 1", *"abcde"]
    assert read_content(content, expected_names=names).names == names


def test_title_does_not_resolve_repeated_names(read_content):
    with pytest.raises(FileError, match="more than one column is named 'a'"):
        read_content("Trial,,,,,\nid,a,a,b,c,d\n" + BODY)


def test_notes_beside_a_table_are_skipped_unless_a_model_has_them(read_content):
    content = ",,a,b,,c,,\nsee,,1,2,,,,\n,,3,4,,5,,0.31\n,,6,7,,,,\n,,9,1,,,,\n,,,,,,,checked\n"
    table = read_content(content, expected_names=["b"])
    assert (table.names, table.line_numbers.tolist()) == (["a", "b", "column 5", "c"], [2, 3, 4, 5])
    assert table.notes == ["cells beside the table skipped: 3"]
    assert read_content(content, expected_names=["b", "column 8"]).names[-1] == "column 8"


def test_footnotes_are_skipped_only_after_an_empty_row(read_content):
    content = "name,n\na,1\nb,2\nc,\n"
    table = read_content(content + ",\nSource: lab,\n,revised\n")
    assert table.frame["name"].to_list() == ["a", "b", "c"]
    assert table.notes[-1] == "notes below the table skipped, from line 6"
    assert read_content(content + ",\n,3\n").shape == (4, 2)
    assert read_content("name\na\n\nb\n", header=True).shape == (2, 1)
