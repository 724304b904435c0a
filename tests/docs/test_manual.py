"""The manual's configs, links and reference tables, checked against the code."""

import re
import shutil
from typing import get_args

import pytest

from reportgen.api import Result
from reportgen.config.loading import make_config
from reportgen.config.schema import Config, SectionName
from reportgen.config.sources import DataSource
from reportgen.config.yaml_parser import YamlDocument
from tests.docs import compatibility_page
from tests.docs.examples import ENVIRONMENT, EXAMPLES, PAGES, get_figure_path
from tests.support import CONFIGS, ROOT, run_cli

RECIPE_PAGES = {"docs/recipes.md", "docs/analyst-recipes.md"}  # The tests in tests/cli run them.


def normalize_markdown(text):
    """Return `text` without emphasis marks, table indentation or repeated whitespace."""
    return " ".join(re.sub(r"[*\\]|&emsp;", "", text).split())


def split_excerpt(excerpt):
    """Return the table rows of the block quote `excerpt`, and its prose split at each omission."""
    lines = [line.removeprefix(">").strip() for line in excerpt.splitlines()]
    rows = [line for line in lines if line.startswith("|") and "--" not in line]
    prose = " ".join(line or "[…]" for line in lines if not line.startswith("|"))
    return [normalize_markdown(fragment) for fragment in (*rows, *prose.split("[…]"))]


def list_anchors(text):
    headings = re.findall(r"(?m)^#+ (.*)", re.sub(r"(?s)```.*?```", "", text))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def list_undocumented_names(names, page):
    return [name for name in names if not re.search(rf"`{name}[`(]", PAGES[page])]


@pytest.mark.parametrize("example", EXAMPLES, ids=str)
def test_config_is_valid(example):
    config = make_config(YamlDocument(str(example), example.config_text).parse())
    assert "~" in config.formula


@pytest.mark.slow
@pytest.mark.parametrize(
    "example", [e for e in EXAMPLES if e.page not in RECIPE_PAGES and not e.transcripts], ids=str
)
def test_config_writes_its_excerpt(example, tmp_path, monkeypatch):
    for name, value in ENVIRONMENT.items():
        monkeypatch.setenv(name, value)
    reports = example.write_reports(tmp_path)
    assert reports
    text = normalize_markdown("".join(reports))
    assert [fragment for fragment in split_excerpt(example.excerpt) if fragment not in text] == []
    for path in example.figure_paths:
        assert get_figure_path(tmp_path, path.name).exists()


@pytest.mark.slow
@pytest.mark.parametrize("example", [e for e in EXAMPLES if e.transcripts], ids=str)
def test_command_prints_its_transcript(example, tmp_path):
    example.write_inputs(tmp_path)
    for arguments, transcript in example.transcripts:
        process = run_cli(*arguments.split(), cwd=tmp_path)
        printed = normalize_markdown(process.stdout + process.stderr)
        expected_lines = [line for line in transcript.splitlines() if line != "…"]
        assert [line for line in expected_lines if normalize_markdown(line) not in printed] == []


@pytest.mark.slow
def test_python_example_saves_a_report(tmp_path, monkeypatch):
    shutil.copy(CONFIGS / "forest.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"(?s)```python\n(.*?)```", PAGES["docs/python.md"])[1], {})
    assert (tmp_path / "forest.pdf").read_bytes().startswith(b"%PDF")


def test_links_resolve():
    broken_links = []
    for page, text in PAGES.items():
        for link in re.findall(r"\]\((?!http)([^)\s]+)\)", re.sub(r"(?s)```.*?```", "", text)):
            file_name, _, anchor = link.partition("#")
            target = (ROOT / page).parent / file_name if file_name else ROOT / page
            if not target.exists() or (
                anchor and anchor not in list_anchors(target.read_text("utf-8"))
            ):
                broken_links.append(f"{page}: {link}")
    assert broken_links == []


def test_readme_links_every_page():
    pages = PAGES.keys() - {"README.md"}
    assert [page for page in pages if f"({page})" not in PAGES["README.md"]] == []


def test_reference_pages_list_every_name():
    config_keys = [field.alias or name for name, field in Config.model_fields.items()]
    data_keys = DataSource.model_fields.keys() - {"url", "query"}
    result_members = [name for name in vars(Result) if not name.startswith("_")]
    assert list_undocumented_names(config_keys, "docs/config.md") == []
    assert list_undocumented_names(data_keys, "docs/reference/data-files.md") == []
    assert list_undocumented_names(get_args(SectionName), "docs/reference/reports.md") == []
    assert list_undocumented_names(result_members, "docs/python.md") == []


def test_compatibility_page_is_current():
    message = "Run `python -m tests.docs.compatibility_page`."
    assert PAGES["docs/compatibility.md"] == compatibility_page.build_page(), message
