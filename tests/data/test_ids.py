"""Ids stay distinct where their floats are equal."""

import json
import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from reportgen.analysis.inputs.groups import iter_groups
from reportgen.analysis.inputs.loading import read_inputs
from reportgen.config.loading import make_config
from reportgen.data.sources import open_frame
from tests.support import capture_error_message, compute_results, extract_field

LONG_IDS = [20240115000000000 + n for n in range(6)]
DOTTED_IDS = ["1.1", "1.10", "1.2", "1.20", "2.1", "2.10"]


def make_frame(ids):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 24)).round(2)
    return pd.DataFrame({"y": y, "x": x, "id": np.repeat(ids, 4)})


def write_sqlite(frame, path):
    with closing(sqlite3.connect(path)) as connection:
        frame.to_sql("t", connection, index=False)
    return {"url": f"sqlite:///{path}", "query": "SELECT * FROM t"}


WRITERS = {
    "a.csv": lambda frame, path: frame.to_csv(path, index=False),
    "a.xlsx": lambda frame, path: frame.astype({"id": str}).to_excel(path, index=False),
    "a.parquet": lambda frame, path: frame.to_parquet(path),
    "a.json": lambda frame, path: path.write_text(json.dumps(frame.to_dict("records"))) and None,
    "a.sav": lambda frame, path: pyreadstat.write_sav(frame.astype({"id": str}), path),
    "a.db": write_sqlite,
}


@pytest.mark.parametrize("ids", [LONG_IDS, DOTTED_IDS], ids=["long", "dotted"])
@pytest.mark.parametrize("name", WRITERS)
def test_ids_stay_distinct_in_every_format_and_role(tmp_path, name, ids):
    data = WRITERS[name](make_frame(ids), tmp_path / name) or name

    def load_inputs(formula="y ~ x", **settings):
        return read_inputs(make_config({"data": data, "formula": formula, **settings}, tmp_path))

    labels = list(map(str, ids))
    assert load_inputs(where=f"id == {ids[1]}").select_sample().row_numbers.tolist() == [5, 6, 7, 8]
    assert len(load_inputs(where=f"id not in [{ids[0]}, '{ids[3]}']").select_sample()) == 16
    groups = iter_groups(load_inputs(by="id", where="id > 0"))
    assert [inputs.group for inputs in groups] == labels
    assert list(load_inputs("y ~ C(id)").dataset.columns["id"].levels) == labels
    for formula in ("y ~ x", "y ~ x + id"):
        sample = load_inputs(formula, standard_errors={"cluster": "id"}).select_sample()
        assert len(set(sample.get_group_codes("id"))) == 6


@pytest.mark.parametrize("ids", [LONG_IDS, DOTTED_IDS], ids=["long", "dotted"])
def test_numeric_cluster_ids_give_same_std_errors_as_text_ids(ids):
    def compute_std_errors(ids):
        results = compute_results(make_frame(ids), "y ~ x", standard_errors={"cluster": "id"})
        return extract_field(results["model"]["coefficients"], "std_error")

    assert compute_std_errors(ids) == pytest.approx(compute_std_errors(list("abcdef")))


def count_selected_rows(frame, where, formula="y ~ x", **settings):
    config = make_config({"data": {}, "formula": formula, "where": where, **settings})
    load_inputs = read_inputs(config, open_frame(frame, config.data))
    return len(pickle.loads(pickle.dumps(load_inputs)).select_sample())


def test_where_compares_ids_exactly():
    frame = make_frame(LONG_IDS).assign(other=LONG_IDS[1])
    assert count_selected_rows(frame, f"id >= {LONG_IDS[1]}") == 20
    assert count_selected_rows(frame, f"{LONG_IDS[1]} > id") == 4
    assert count_selected_rows(frame, "id == other") == 4
    assert count_selected_rows(make_frame(LONG_IDS[:1] * 6), f"id == {LONG_IDS[1]}") == 0
    assert count_selected_rows(make_frame(["2", "2.0", "3", "3", "4", "4"]), "id == 2") == 8
    assert (
        count_selected_rows(make_frame([f"{n:,}.00" for n in LONG_IDS]), f"id == {LONG_IDS[1]}")
        == 4
    )
    padded = make_frame(["01", "1", "001", "2", "3", "4"])
    assert (count_selected_rows(padded, "id == 1"), count_selected_rows(padded, "id == '01'")) == (
        12,
        4,
    )


def test_where_compares_numeric_columns_by_value():
    assert count_selected_rows(make_frame(DOTTED_IDS), "id == 1.10") == 4
    assert count_selected_rows(make_frame(DOTTED_IDS), "id == 1.10", "y ~ id") == 8
    assert (
        count_selected_rows(
            make_frame(DOTTED_IDS), "id == 1.10", variables={"id": {"type": "numeric"}}
        )
        == 8
    )


@pytest.mark.parametrize("ids", [LONG_IDS, DOTTED_IDS], ids=["long", "dotted"])
def test_id_does_not_match_declared_level_with_equal_float(ids):
    levels = {"id": {"levels": [ids[0], *ids[2:]]}}
    assert "not one of the listed" in capture_error_message(
        make_frame(ids), "y ~ id", variables=levels
    )


@pytest.mark.parametrize(
    "ids", [np.array(LONG_IDS, float) + 64 * np.arange(6), [f"2.0240{n}E+16" for n in range(6)]]
)
def test_rounded_ids_are_rejected_unless_declared_numeric(ids):
    clustered = {"standard_errors": {"cluster": "id"}}
    assert "rounded" in capture_error_message(make_frame(ids), "y ~ x", **clustered)
    assert compute_results(
        make_frame(ids), "y ~ x", variables={"id": {"type": "numeric"}}, **clustered
    )


def test_distinct_long_ids_are_not_replicates_in_anova():
    def compute_anova(ids):
        frame = make_frame(ids).assign(x=[1, 1, 2, 4] * 6)
        return compute_results(frame, "y ~ x + C(id)")["model"]["anova"]

    assert compute_anova(LONG_IDS) == compute_anova(list("abcdef"))
