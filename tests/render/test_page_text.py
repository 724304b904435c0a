"""The pagination rules that the page formats share."""

from reportgen.document.tables import Cell, Column, Table
from reportgen.formatting import NumberStyle
from reportgen.render.page_text import find_keep_with_next_rows, is_long_editable_table
from reportgen.render.table_layout import split_table


def build_layout(labels):
    columns = (Column("Label", "text", labels), Column("n", "integer", [1] * len(labels)))
    (part,) = split_table(Table("table", "Caption", columns), NumberStyle(), 40)
    return part


def test_table_with_heading_rows_stays_on_one_page_in_word():
    group = ["Heading", *[Cell("level", indented=True)] * 3]
    assert not is_long_editable_table(build_layout(group * 6))
    assert is_long_editable_table(build_layout(["level"] * 24))


def test_page_break_does_not_separate_a_row_from_its_label():
    rows = find_keep_with_next_rows(build_layout(["week", "", ""] * 10))
    assert sorted(set(range(3, 27)) - rows) == list(range(5, 27, 3))
