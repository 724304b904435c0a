import pytest

from tests.support import load_sample_frame


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    load_sample_frame().to_csv("data.csv", index=False)
    (tmp_path / "config.yaml").write_text("data: data.csv\nformula: y ~ x + g\noutput: r.json\n")
    return tmp_path
