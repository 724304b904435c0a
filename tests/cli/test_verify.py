import json
import socket

import pytest
from pypdf import PdfReader, PdfWriter

import reportgen
from reportgen.cli import execute_command
from reportgen.version import VERSION
from tests.support import ROOT, load_sample_frame

CONFIG = """
data: {path: data.csv, id: site}
formula: y ~ x*g + z
weights: w
where: z > 12
standard_errors: {hac: 2}
selection: {method: backward}
predict: [{x: 10, g: a, z: 20, w: 1}]
validate: {folds: 3}
sections: summary
"""


@pytest.fixture(scope="module")
def report_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("verify")
    load_sample_frame().to_csv(directory / "data.csv", index=False)
    (directory / "r.yaml").write_text(CONFIG)
    reportgen.run(directory / "r.yaml")
    return directory


def run_verify(pdf, data):
    return execute_command(["verify", str(pdf), "--data", str(data)])


def write_modified_pdf(report_directory, directory, mutate_attachments):
    stored = {
        n: json.loads(c[0]) for n, c in PdfReader(report_directory / "r.pdf").attachments.items()
    }
    mutate_attachments(stored["config.json"]["config"], stored["results.json"])
    writer = PdfWriter()
    writer.add_blank_page(100, 100)
    for name, content in stored.items():
        writer.add_attachment(name, json.dumps(content).encode())
    writer.write(directory / "forged.pdf")
    return directory / "forged.pdf"


def test_unmodified_report_matches(report_directory, capsys):
    assert run_verify(report_directory / "r.pdf", report_directory / "data.csv") == 0
    assert "attached results match" in capsys.readouterr().out


def test_different_data_do_not_match(report_directory, tmp_path, capsys):
    frame = load_sample_frame()
    frame.loc[0, "y"] += 0.01
    frame.to_csv(tmp_path / "data.csv", index=False)
    assert run_verify(report_directory / "r.pdf", tmp_path / "data.csv") == 1
    output = capsys.readouterr().out
    assert "SHA-256 does not match" in output
    assert "results do not match" in output


def test_altered_number_is_reported(report_directory, tmp_path, capsys):
    pdf = write_modified_pdf(
        report_directory, tmp_path, lambda _, r: r["model"]["coefficients"][1].update(p_value=0.001)
    )
    assert run_verify(pdf, report_directory / "data.csv") == 1
    assert "model.coefficients[1].p_value: 0.001 in the report" in capsys.readouterr().out


def test_altered_verdict_is_reported(report_directory, tmp_path, capsys):
    pdf = write_modified_pdf(
        report_directory, tmp_path, lambda _, results: results["verdicts"].update(influence="x")
    )
    assert run_verify(pdf, report_directory / "data.csv") == 1
    assert "verdicts.influence" in capsys.readouterr().out


def test_untrusted_pdf_reads_no_other_file_and_opens_no_connection(
    report_directory, tmp_path, monkeypatch
):
    def add_external_references(config, results):
        config["data"] |= {"path": "/no/such.csv", "url": "sqlite:///x.db", "query": "select 1"}
        config |= {
            "predict": {"path": "/no/such.csv"},
            "template": "/no/such.j2",
            "css": "/no/such",
        }
        config |= {"output": [str(tmp_path / "written.json")]}

    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it connected"))
    assert (
        run_verify(
            write_modified_pdf(report_directory, tmp_path, add_external_references),
            report_directory / "data.csv",
        )
        == 0
    )
    assert [path.name for path in tmp_path.iterdir()] == ["forged.pdf"]


@pytest.mark.parametrize(
    "mutate_attachments",
    [
        lambda config, _: config.update(formula="y ~ I(open('x'))"),
        lambda config, _: config.update(data=7),
        lambda config, _: config.update(predict="other.csv", alpha=[]),
        lambda _, results: results.update(model={}),
        lambda _, results: results.update(format_version=99),
    ],
)
def test_malformed_attachment_is_error(report_directory, tmp_path, capsys, mutate_attachments):
    assert (
        run_verify(
            write_modified_pdf(report_directory, tmp_path, mutate_attachments),
            report_directory / "data.csv",
        )
        == 1
    )
    assert "forged.pdf" in capsys.readouterr().err


def test_missing_data_argument_error_names_file(report_directory, capsys):
    assert execute_command(["verify", str(report_directory / "r.pdf")]) == 1
    assert '"data.csv"' in capsys.readouterr().err


def test_non_pdf_is_rejected(report_directory, capsys):
    assert run_verify(report_directory / "data.csv", report_directory / "data.csv") == 1
    assert "not a reportgen PDF" in capsys.readouterr().err


def test_group_report_verifies(report_directory, tmp_path):
    (report_directory / "by.yaml").write_text(
        "data: data.csv\nformula: y ~ x\nby: h\nsections: summary\n"
    )
    reportgen.run(report_directory / "by.yaml", output=tmp_path / "{group}.pdf", jobs=1)
    assert run_verify(tmp_path / "q.pdf", report_directory / "data.csv") == 0


def test_format_1_pdf_verifies():
    stored = ROOT / "tests/stored/format-1"
    assert run_verify(stored / "report.pdf", stored / "data.csv") == 0


def test_mismatch_with_older_release_mentions_changed_rules(report_directory, tmp_path, capsys):
    def verify_with_extra_row(release):
        def mutate_attachments(_, results):
            results["reportgen_version"] = release
            results["data"]["rows_used"] += 1

        assert (
            run_verify(
                write_modified_pdf(report_directory, tmp_path, mutate_attachments),
                report_directory / "data.csv",
            )
            == 1
        )
        return capsys.readouterr().out

    assert "reportgen 0.9 made the report" in verify_with_extra_row("0.9")
    assert "other rules" not in verify_with_extra_row(VERSION)


def test_read_error_mentions_changed_rules_only_for_same_data(report_directory, tmp_path, capsys):
    def mutate_attachments(config, results):
        results["reportgen_version"] = "0.9"
        config["variables"] = {"g": {"type": "numeric"}}

    pdf = write_modified_pdf(report_directory, tmp_path, mutate_attachments)
    assert run_verify(pdf, report_directory / "data.csv") == 1
    assert "other rules for a few files" in capsys.readouterr().err
    load_sample_frame()[1:].to_csv(tmp_path / "other.csv", index=False)
    assert run_verify(pdf, tmp_path / "other.csv") == 1
    assert "other rules" not in capsys.readouterr().err


def test_prediction_files_and_environment_are_not_read(report_directory, tmp_path, capsys):
    def mutate_attachments(config, _):
        config |= {"predict": [str(tmp_path / "absent.csv")], "title": "${NO_SUCH_VARIABLE}"}

    assert (
        run_verify(
            write_modified_pdf(report_directory, tmp_path, mutate_attachments),
            report_directory / "data.csv",
        )
        == 0
    )
    assert "Not checked: the predictions" in capsys.readouterr().out


def test_altered_validation_is_reported(report_directory, tmp_path, capsys):
    pdf = write_modified_pdf(
        report_directory, tmp_path, lambda _, results: results["validation"].update(rmse=0.1)
    )
    assert run_verify(pdf, report_directory / "data.csv") == 1
    assert "validation.rmse" in capsys.readouterr().out


def test_test_data_are_not_read_and_no_sheet_is_saved(report_directory, tmp_path, capsys):
    def mutate_attachments(config, _):
        config["validate"] = {"data": str(tmp_path / "absent.csv")}
        config["predict"] = {
            "path": str(report_directory / "data.csv"),
            "save": str(tmp_path / "out.csv"),
        }

    assert (
        run_verify(
            write_modified_pdf(report_directory, tmp_path, mutate_attachments),
            report_directory / "data.csv",
        )
        == 0
    )
    assert "the validation, whose rows came from another file" in capsys.readouterr().out
    assert not (tmp_path / "out.csv").exists()


def test_extrapolation_flag_from_older_release_is_ignored(report_directory, tmp_path):
    def mutate_attachments(_, results):
        (row,) = results["predictions"]
        del row["warning"]
        row["extrapolation"] = not row["extrapolation"]

    assert (
        run_verify(
            write_modified_pdf(report_directory, tmp_path, mutate_attachments),
            report_directory / "data.csv",
        )
        == 0
    )
