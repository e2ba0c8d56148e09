"""Rows of sums, means and deviations are skipped, and rows of data are not."""

import itertools

import numpy as np
import pytest

VALUES = np.random.default_rng(0).normal([30, 500, 8], [5, 90, 2], (40, 3)).round(2)
STATISTICS = {
    "sum": VALUES.sum(axis=0),
    "mean": VALUES.mean(axis=0),
    "sample deviation": VALUES.std(axis=0, ddof=1),
    "deviation": VALUES.std(axis=0),
}


def format_rows(values, label=None, number_format="{:.2f}"):
    labels = itertools.cycle("ab" if label is None else [label])
    return [";".join([next(labels), *map(number_format.format, row)]) for row in values]


@pytest.fixture
def find_skipped(read_content):
    def find_skipped_indices(lines):
        header = ";".join("nxyzuvw"[: lines[0].count(";") + 1])
        table = read_content("\n".join([header, *lines]), header=True)
        return sorted(set(range(len(lines))).difference(table.line_numbers - 2))

    return find_skipped_indices


@pytest.mark.parametrize("label", ["", "Gesamt", "a"])
@pytest.mark.parametrize("statistic", STATISTICS)
def test_summary_is_detected_at_either_end_under_any_label(find_skipped, statistic, label):
    summary = format_rows([STATISTICS[statistic]], label)
    assert find_skipped(format_rows(VALUES) + summary) == [40]
    assert find_skipped(summary + format_rows(VALUES)) == [0]


def test_stacked_summaries_above_a_note_are_reported(read_content):
    lines = [*format_rows(VALUES), *format_rows(STATISTICS.values(), ""), ";;;", "Source: lab;;;"]
    table = read_content("\n".join(["n;x;y;z", *lines]))
    assert table.shape == (40, 4) and table.notes[-1].endswith("other rows: 42, 43, 44, 45")


def test_total_is_detected_in_a_sorted_table(find_skipped):
    lines = format_rows(VALUES)
    assert find_skipped([*lines[:25], *format_rows([STATISTICS["sum"]]), *lines[25:]]) == [25]


def test_subtotals_and_their_grand_total_are_detected(find_skipped):
    lines = []
    for group in np.split(VALUES, 4):
        lines += format_rows(group) + format_rows([group.sum(axis=0), group.mean(axis=0)], "Sub")
    lines += format_rows([STATISTICS["sum"]], "All")
    assert find_skipped(lines) == [10, 11, 22, 23, 34, 35, 46, 47, 48]


@pytest.mark.parametrize("number_format", ["{:,.2f}", "${:,.2f}", "{:.0f} kg", "({:.1f})"])
@pytest.mark.parametrize("marks", [",.", ".,"])
def test_total_is_detected_in_any_number_format(find_skipped, number_format, marks):
    lines = format_rows([*VALUES, STATISTICS["sum"]], number_format=number_format)
    assert find_skipped([line.translate(str.maketrans(",.", marks)) for line in lines]) == [40]


@pytest.mark.parametrize("summary", ["All;{0:.2f};{1:.2f};0.37", "All;;{1:.2f};"])
def test_total_may_have_a_ratio_or_empty_cells(find_skipped, summary):
    assert find_skipped([*format_rows(VALUES), summary.format(*STATISTICS["sum"])]) == [40]


def test_total_of_a_long_table_is_detected(find_skipped):
    values = np.tile(VALUES, (200, 1))
    assert find_skipped(format_rows([*values, values.sum(axis=0)])) == [8000]


@pytest.mark.parametrize(
    "values",
    [
        [*itertools.product([12.5, 17.25], [101, 153], [3.1, 4.7]), (14.875, 127, 3.9)],
        [VALUES[0]] * 6 + list(VALUES),
        [[0, 0, 0]] * 5 + [VALUES[0]] * 2,
        np.cumsum(VALUES, axis=0),
        [[1, 10, 100], [2, 20, 200], [3, 30, 300]],
        [*VALUES, [*STATISTICS["mean"][:2], 11.3]],
        [*VALUES[:20], STATISTICS["mean"], *VALUES[20:]],
    ],
    ids=["center", "repeated", "zeros", "cumulative", "counting", "partly imputed", "imputed"],
)
def test_structured_data_is_kept(find_skipped, values):
    assert find_skipped(format_rows(values, number_format="{:.3f}")) == []


def test_random_tables_keep_every_row(find_skipped):
    rng = np.random.default_rng(0)
    for shape in itertools.product([4, 10, 60], [1, 2, 5]):
        for scale in np.geomspace(1, 1000, 8):
            values = rng.lognormal(size=shape) * scale
            assert find_skipped(format_rows(values, number_format="{:.0f}")) == []
