"""Glob patterns, lists and directories of files, and paths with environment variables."""

import hashlib
import json
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import reportgen
from reportgen.config.loading import load_config, make_config
from reportgen.config.sources import DataSource
from reportgen.data.dataset import ColumnSpec
from reportgen.data.sources import open_table
from reportgen.errors import ReportError
from reportgen.verify import verify_report
from tests.data.reading import get_contents, read_path, read_table
from tests.support import make_random_frame


def write_files(directory, files):
    for name, text in files.items():
        (directory / name).parent.mkdir(exist_ok=True, parents=True)
        (directory / name).write_text(text)


def test_files_are_concatenated_by_column_name(tmp_path):
    directory = tmp_path / "Sales [EU]"
    files = {
        "s-2.csv": "y,day,g\n1.5,01/02/2024,a\n",
        "s-3.csv": "y,day,g\n",
        "s-10.csv": "G;Day;Y\nb;13/02/2024;2,5\na;14/02/2024;NA\n",
    }
    write_files(directory, files)
    dataset = read_path(directory / "s-*.csv")
    assert get_contents(dataset) == {
        "y": [1.5, 2.5, None],
        "day": [0, 12, 13],
        "g": ["a", "b", "a"],
        "file": ["s-2.csv", "s-10.csv", "s-10.csv"],
    }
    checksums = "".join(
        f"{hashlib.sha256(t.encode()).hexdigest()}  {n}\n" for n, t in files.items()
    )
    assert dataset.sha256 == hashlib.sha256(checksums.encode()).hexdigest()
    listed = read_path([directory / name for name in [*sorted(files), "s-2.csv"]])
    assert (get_contents(listed), listed.sha256) == (get_contents(dataset), dataset.sha256)


def test_duplicate_file_names_include_directory(tmp_path):
    write_files(tmp_path, {"2023/a.csv": "y,x\n1,5\n", "2024/a.csv": "y,x\n2,7\n"})
    assert get_contents(read_path(tmp_path / "*/a.csv"))["file"] == ["2023/a.csv", "2024/a.csv"]


def test_error_includes_file_name(tmp_path):
    write_files(tmp_path, {"a.csv": "y,x,z\n1,5,1\n4,4,2\n", "b.csv": "y,z\n2,3\n7,4\n8,oops\n"})
    table = open_table(DataSource(path=tmp_path / "*.csv"))
    assert get_contents(table.read({"y": ColumnSpec()})) == {"y": [1, 4, 2, 7, 8]}
    with pytest.raises(ReportError, match=r'"x": "b.csv" has no such column'):
        table.read({"x": ColumnSpec()})
    with pytest.raises(ReportError, match=r'b.csv:4: Column "z", row 5'):
        table.read({"z": ColumnSpec()})
    with pytest.raises(ReportError, match="No file matches"):
        read_path(tmp_path / "*.xlsx")
    with pytest.raises(ReportError, match=r"no Parquet files.*\*.csv"):
        read_path(tmp_path)


def test_conflicting_value_labels_are_rejected(tmp_path):
    for name, labels in {"a.dta": {1: "Male", 2: "Female"}, "b.dta": {1: "Female"}}.items():
        frame = pd.DataFrame({"sex": [1, 2]})
        frame.to_stata(tmp_path / name, value_labels={"sex": labels}, write_index=False)
    with pytest.raises(ReportError, match=r'code 1 is "Male" in a.dta, but "Female" in b.dta'):
        read_path(tmp_path / "*.dta")


def test_parquet_partitions_become_columns(tmp_path):
    frame = pd.DataFrame({"y": [1.5, 7, 2], "year": [2023, 2023, 2024], "g": ["a/b c", None, "d"]})
    frame.to_parquet(tmp_path / "data", partition_cols=["year", "g"])
    write_files(tmp_path / "data", {"_SUCCESS": "", "README": "", "_temporary/part-0.parquet": ""})
    actual = pd.DataFrame(get_contents(read_path(tmp_path / "data"))).sort_values(["year", "y"])
    pd.testing.assert_frame_equal(actual.reset_index(drop=True), frame, check_dtype=False)


def test_concatenation_preserves_stored_types(tmp_path):
    for name, doses in {"a": [10, 5], "b": [2, 5]}.items():
        columns = {"dose": pd.Categorical(doses), "lap": pd.to_timedelta(doses, unit="min")}
        pd.DataFrame(columns).to_parquet(tmp_path / f"{name}.parquet")
    dataset = read_path(tmp_path)
    assert dataset.columns["dose"].levels == ("2", "5", "10")
    assert get_contents(dataset)["lap"] == [600, 300, 120, 300]


@pytest.mark.parametrize("rewritten", [b"", b"x\n1\n", b"\xff" * 9000, None])
@pytest.mark.parametrize("name", ["a.csv", "a.parquet", "*.csv"])
def test_file_rewritten_during_run_is_rejected(tmp_path, name, rewritten):
    path = tmp_path / name.replace("*", "a")
    frame = make_random_frame(0, 30)
    if path.suffix == ".csv":
        frame.to_csv(path)
    else:
        frame.to_parquet(path)
    table = open_table(DataSource(path=tmp_path / name))
    if rewritten is None:
        path.unlink()
    else:
        path.write_bytes(rewritten)
    with pytest.raises(ReportError, match=f"{path.name}: The file changed"):
        read_table(table)


def test_config_expands_environment_variables(tmp_path, monkeypatch):
    lines = "title: Sales of ${MONTH}\ndata: [in/${MONTH}.csv]\noutput: [${MONTH}/{name}.pdf]\n"
    write_files(tmp_path, {"c.yaml": f"formula: y ~ x\n{lines}"})
    monkeypatch.delenv("MONTH", raising=False)
    with pytest.raises(ReportError, match=r"c.yaml:\d: .*MONTH is not set"):
        load_config(tmp_path / "c.yaml")
    monkeypatch.setenv("MONTH", "May")
    config = load_config(tmp_path / "c.yaml").config
    assert (config.title, config.output) == ("Sales of May", (tmp_path / "May/{name}.pdf",))
    assert config.input_files == [tmp_path / "in/May.csv"]
    assert config.to_portable_dict()["data"] == {"path": ["May.csv"]}


def test_predict_accepts_list_of_rows_or_files():
    def parse_predict(value):
        return make_config({"data": "a.csv", "formula": "y ~ x", "predict": value}).predict

    assert parse_predict([{"x": 1}]) == ({"x": "1"},)
    assert parse_predict(["a.csv", "b.csv"]).is_concatenated


@pytest.fixture
def monthly_directory(tmp_path):
    for month in (1, 2):
        make_random_frame(month, 15, 1)[["y", "x0"]].to_csv(tmp_path / f"m{month}.csv", index=False)
    write_files(
        tmp_path, {"c.yaml": "data: m*.csv\nformula: y ~ .\nsections: summary\noutput: r.json"}
    )
    return tmp_path


def test_new_matching_file_makes_report_stale(monthly_directory):
    def run_config():
        (job,) = reportgen.run(monthly_directory / "c.yaml").outcomes
        return job.status, json.loads((monthly_directory / "r.json").read_text())["data"][
            "rows_used"
        ]

    first, second = run_config(), run_config()
    make_random_frame(3, 15, 1).to_csv(
        monthly_directory / "m3.csv", columns=["x0", "y"], index=False
    )
    assert (first[1], second[1], run_config()) == (30, 30, (first[0], 45))
    assert second[0] != first[0]
    assert len(json.loads((monthly_directory / "r.json").read_text())["model"]["coefficients"]) == 2


@pytest.mark.parametrize(("name", "message"), [("m1.csv", "is an input"), ("more.csv", "as data")])
def test_output_matching_input_is_rejected(monthly_directory, name, message):
    before = {path: path.read_bytes() for path in monthly_directory.glob("*.csv")}
    with pytest.raises(ReportError, match=message):
        reportgen.run(monthly_directory / "c.yaml", output=monthly_directory / name)
    assert {path: path.read_bytes() for path in monthly_directory.glob("*.csv")} == before


@pytest.mark.slow
def test_verify_accepts_files_or_glob_pattern(monthly_directory):
    reportgen.run(monthly_directory / "c.yaml", output=monthly_directory / "r.pdf")
    assert verify_report(
        monthly_directory / "r.pdf", [monthly_directory / "m2.csv", monthly_directory / "m1.csv"]
    ).matches
    assert verify_report(monthly_directory / "r.pdf", [monthly_directory / "m?.csv"]).matches
    assert not verify_report(monthly_directory / "r.pdf", [monthly_directory / "m1.csv"]).matches


def test_random_partition_concatenates_to_original_table(tmp_path):
    rng = np.random.default_rng(0)
    for trial in range(6):
        frame = make_random_frame(trial, 40).round(2)
        frame = frame.mask(rng.random(frame.shape) < 0.1)
        boundaries = [0, *sorted(rng.choice(np.arange(1, 8) * 5, 3, replace=False)), 40]
        for part, (start, end) in enumerate(pairwise(boundaries)):
            chunk = frame[start:end][rng.permutation(frame.columns)]
            path = tmp_path / f"t{trial}-{part}"
            if rng.random() < 0.5:
                chunk.to_csv(path, index=False)
            else:
                chunk.to_parquet(path)
        actual = pd.DataFrame(get_contents(read_path(tmp_path / f"t{trial}-*")))
        pd.testing.assert_frame_equal(actual[frame.columns], frame, check_dtype=False)
