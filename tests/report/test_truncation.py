"""Truncation: paged formats divide the row limit among terms; workbooks keep every row."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reportgen.config.theme import Theme
from reportgen.diagnostics.influence import Influence
from reportgen.document.summary import format_summary
from reportgen.document.tables import Cell, Column, Table
from reportgen.document.text import to_plain_text
from reportgen.document.truncation import select_round_robin
from reportgen.monitoring.run_comparison import build_snapshot
from reportgen.pipeline import build_report
from reportgen.storage import get_report_time
from tests.support import build_analysis, build_test_report, make_random_frame


def build_tables(analysis, suffix):
    report = build_report(analysis, [suffix], get_report_time(), Theme())
    return {block.name: block for block in report.iter_blocks() if isinstance(block, Table)}


def get_row_labels(table):
    return [to_plain_text(cell.value) for cell in table.columns[0].to_cells()]


@given(st.lists(st.integers(0, 5), max_size=40), st.integers(1, 20))
def test_round_robin_balances_rows_among_truncated_groups(groups, max_count):
    indices = select_round_robin(groups, max_count)
    total_counts, selected_counts = Counter(groups), Counter(groups[i] for i in indices)
    assert indices == sorted(set(indices))
    assert len(indices) == min(max_count, len(groups))
    assert all(
        selected_counts[g] >= max(selected_counts.values()) - 1
        for g in total_counts
        if selected_counts[g] < total_counts[g]
    )


def test_truncation_reindexes_rules_headings_and_paired_rows():
    labels = ["g", *(Cell(level, indented=True) for level in "abc"), "x", "n"]
    column = Column("Term", "text", labels)
    groups = [*"ggggx", None]
    truncated = Table("t", "", (column,), (), frozenset({3, 5}), 0, 2, groups).truncated
    assert get_row_labels(truncated) == ["g", "a", "x", "n"]
    assert truncated.rules_above == {2, 3}
    assert truncated.notes == ("Shown are 1 of the 3 rows of g; the .xlsx output holds all.",)
    column = Column("Term", "text", ["a", "", "b", "", "x", "", "n"])
    truncated = Table("t", "", (column,), (), frozenset({6}), 3, 2, [*"ggggxx", None]).truncated
    assert get_row_labels(truncated) == ["a", "", "x", "", "n"]
    assert truncated.paired_rows == 2


@pytest.fixture(scope="module")
def many_level_analysis():
    frame = make_random_frame(1, 1280)
    frame["worker"] = [f"w{i % 320}" for i in range(len(frame))]
    frame["y"] += np.arange(len(frame)) % 320 / 50
    options = {"selection": {"method": "backward", "keep": "g"}, "compare": {"B": "y ~ worker"}}
    return build_analysis(frame.assign(x2=frame.w), "y ~ worker + x0 + x2 + g", **options)


def test_many_level_factor_does_not_displace_other_terms(many_level_analysis):
    blocks = build_tables(many_level_analysis, ".md")
    for name in ("coefficients", "start-coefficients", "selection", "sensitivity"):
        assert len(blocks[name].truncated) < len(blocks[name])
        assert "x0" in get_row_labels(blocks[name].truncated), name
    for name in ("levels", "adjusted-means"):
        assert "g" in get_row_labels(blocks[name].truncated), name
    assert "x0" in [column.header for column in blocks["influence-rows"].columns]
    assert "g[c]" in " ".join(format_summary(build_snapshot(many_level_analysis, "", False, False)))


def test_many_level_factors_do_not_displace_logistic_effects():
    frame = make_random_frame(4, 600)
    frame = frame.assign(
        y=(frame.y > 0).astype(int), **{f"f{i}": frame.index // (i + 1) % 12 for i in range(5)}
    )
    formula = "y ~ " + " + ".join(f"C(f{i})" for i in range(5)) + " + w"
    report = build_test_report(frame, formula, family="logistic", sections="effects")
    blocks = {block.name: block for block in report.iter_blocks() if hasattr(block, "name")}
    assert get_row_labels(blocks["marginal-effects"].truncated)[49:] == ["w"]
    assert "'w, per" in repr(blocks["forest-plot"])


def test_workbook_has_all_rows_and_truncates_to_the_same_page_tables():
    analysis = build_analysis(make_random_frame(2, 900, 24), "y ~ . - w")
    page_tables, workbook_tables = build_tables(analysis, ".md"), build_tables(analysis, ".xlsx")
    influence = analysis.diagnostics.get(Influence)
    flagged_count = np.sum(
        (abs(influence.standardised) > 2) | (analysis.model.leverage > 3 * 27 / 900)
    )
    assert (
        len(workbook_tables["unusual"])
        == len(workbook_tables["unusual-predictors"])
        == flagged_count
        > 20
    )
    assert len(workbook_tables["influence-rows"]) == np.sum(influence.cooks_distance > 4 / 900) > 3
    assert (len(workbook_tables["sensitivity"]), len(workbook_tables["correlations"])) == (
        27,
        25 * 24 / 2,
    )
    assert len(page_tables["unusual"]) == 20
    for name, table in page_tables.items():
        page_table, workbook_table = table.truncated, workbook_tables[name].truncated
        assert (page_table.columns[0], page_table.notes) == (
            workbook_table.columns[0],
            workbook_table.notes,
        ), name


def test_long_level_name_is_truncated_in_every_section():
    frame = make_random_frame(3, 60)
    frame["y"] += 5 * (frame.g == "b") * frame.x0 + 4 * (frame.g == "b")
    frame["g"] = frame.g.replace("b", "b" * 3000)
    sections_repr = repr(
        build_test_report(frame, "y ~ g * x0", style="apa", compare={"B": "y ~ g"}).sections
    )
    assert "b…b" in sections_repr
    assert "b" * 301 not in sections_repr


@pytest.mark.parametrize(
    ("family", "residual_label"), [("linear", "Error"), ("poisson", "Residual")]
)
def test_truncated_anova_table_keeps_total_rows(family, residual_label):
    frame = make_random_frame(2, 200, 55).assign(y=np.arange(200) % 7)
    formula = "y ~ " + " + ".join(f"x{i}" for i in range(55))
    report = build_test_report(frame, formula, family=family, sections="anova")
    (table,) = (block for block in report.iter_blocks() if isinstance(block, Table))
    assert get_row_labels(table.truncated) == [
        "Regression",
        *(f"x{i}" for i in range(50)),
        residual_label,
        "Total",
    ]
    assert table.truncated.notes[-1] == "Shown are 50 of 55 rows; the .xlsx output holds all."
    assert len(table) == 58
