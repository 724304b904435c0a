import pytest

from tests.support import load_sample_frame


@pytest.fixture
def write_config(tmp_path, monkeypatch):
    """Change to a directory with data.csv, and return a function that writes a config there."""
    monkeypatch.chdir(tmp_path)
    load_sample_frame().to_csv("data.csv", index=False)

    def write_yaml(
        name="a", formula="y ~ x + z", output="out/{name}.json", extra_yaml="", data="data.csv"
    ):
        path = tmp_path / f"{name}.yaml"
        path.write_text(f'data: {data}\nformula: {formula}\noutput: "{output}"\n{extra_yaml}\n')
        return path.name

    return write_yaml
