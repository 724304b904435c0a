"""Config loading: accepted encodings and syntax, and error messages with line numbers."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reportgen import ReportError
from reportgen.config.loading import load_config
from tests.parameters import mark_slow

BASE = "data: data.csv\nformula: y ~ x\n"


@pytest.fixture
def load_text(tmp_path):
    def load_text(content):
        path = tmp_path / "sales.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(path).config

    return load_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_load_config_accepts_encodings_and_line_endings(load_text, encoding, line_end):
    text = f"{BASE}title: Coût de l’énergie\n".replace("\n", line_end)
    assert load_text(text.encode(encoding)).title == "Coût de l’énergie"


def test_paths_are_relative_to_config_and_accept_backslashes(load_text, tmp_path):
    config = load_text("data: raw\\2024\\data.csv\nformula: y ~ x\noutput: out\\a.pdf\n")
    assert config.data.path == tmp_path / "raw/2024/data.csv"
    assert config.output == (tmp_path / "out/a.pdf",)


@pytest.mark.parametrize("path", [r'"raw\trees.csv"', r'"raw\\trees.csv"', "“raw/trees.csv”"])
def test_path_accepts_any_quoting_style(load_text, tmp_path, path):
    assert load_text(f"data: {path}\nformula: y ~ x\n").data.path == tmp_path / "raw/trees.csv"


def test_curly_quotes_are_stripped(load_text):
    config = load_text("data:\n  path: d.csv\n  missing: [“-999”, ‘no’]\nformula: “y ~ x\u200b”\n")
    assert (config.data.missing, config.formula) == (("-999", "no"), "y ~ x")


def test_placeholders_need_no_quotes(load_text):
    outputs = load_text(BASE + "output: [reports/{name}-{date}.pdf, {group}.json]\n").output
    assert [path.name for path in outputs] == ["{name}-{date}.pdf", "{group}.json"]


def test_labels_keep_exact_text_and_numeric_keys_are_converted(load_text):
    config = load_text(
        BASE + "alpha: 1e-2\nvariables:\n  g: {levels: [no, 01, 1.50, NULL, true]}\n"
    )
    assert config.alpha == 0.01
    assert config.variables["g"].levels == ("no", "01", "1.50", "NULL", "true")


def test_yaml_merge_keys_are_applied(load_text):
    config = load_text(BASE + "variables:\n  a: &kg {unit: kg}\n  b: {<<: *kg, label: B}\n")
    assert (config.variables["b"].unit, config.variables["b"].label) == ("kg", "B")


def test_comment_after_formula_is_ignored(load_text):
    assert load_text("data: d.csv\nformula: y ~ x # the simple model\n").formula == "y ~ x"


EXPONENTIAL_ALIASES = "a0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{i + 1}: &a{i + 1} [{', '.join([f'*a{i}'] * 9)}]\n" for i in range(9)
)


@pytest.mark.parametrize(
    ("text", "expected_message"),
    [
        (BASE + "\nalhpa: 0.1\n", 'sales.yaml:4: unknown key "alhpa". Did you mean "alpha"?'),
        ("data: d.csv\nfromula: y ~ x\n", 'Did you mean "formula"'),
        (
            "data:\n  path: d.csv\n  shet: 2\nformula: y ~ x\n",
            ':3: unknown key "shet". Did you mean "sheet"',
        ),
        (BASE + "sheet: Two\n", 'belongs under "data"'),
        ("data: d.csv\n", 'has no "formula"'),
        (BASE + "formula: y ~ z\n", ':3: "formula" is given twice, first on line 2'),
        (BASE + "alpha: 5\n", ":3: alpha should be less than 1"),
        (BASE + "alpha: 0,05\n", "with a point for decimals"),
        (BASE + "standard_errors: hc3\n", 'Did you mean "HC3"'),
        (BASE + "standard_errors: {clusters: g}\n", 'Did you mean "cluster"'),
        (BASE + "sections:\n  - overview\n  - anvoa\n", ':5: sections cannot be "anvoa"'),
        (BASE + "selection: {method: stepwise, alpha_enter: 0.2}\n", "above alpha_remove"),
        (BASE + "selection: {}\n", 'has no "method"'),
        (BASE + "output: report.doc\n", "no known format"),
        (BASE + "predict: {path: new.csv, shet: 1}\n", 'Did you mean "sheet"'),
        ("data: d.csv\nformula: `a b` ~ x\n", "formula: >-"),
        ("data: d.csv\nformula: %a ~ x\n", "formula: >-"),
        ("data: d.csv\nformula: y ~ a: b\n", "formula: >-"),
        ("data: d.csv\nformula: y ~ x + Plot #\n", "formula: >-"),
        ("data: d.csv\nformula: y ~ x + # of cars\n", "formula: >-"),
        (BASE + 'title: "C:\\Users"\n', "single quotes"),
        (BASE + "title: Plot #3\n", "Put the text in quotes"),
        (BASE + "title: Trees: a study\n", "in quotes: 'Trees: a study'"),
        ("data:\n  date_format: %d/%m/%Y\n", "in quotes: '%d/%m/%Y'"),
        ("data:\n  path: d.csv\n  missing: -99, -98\n", "as a list"),
        ("```yaml\n" + BASE + "```\n", "Remove this line"),
        ("data:\n\tpath: d.csv\n", "tabs"),
        ("data:d.csv\nformula: y ~ x\n", "space after the colon"),
        ("", "key: value"),
        (EXPONENTIAL_ALIASES, "aliases are expanded"),
        ("a: &a [*a]\n", "nests more than"),
        mark_slow("a: " + "[" * 3000, "nests more than"),
        ("#" * 1_000_001, "at most 1,000,000 bytes"),
    ],
    ids=lambda text: str(text)[-30:],
)
def test_invalid_config_raises_expected_message(load_text, text, expected_message):
    with pytest.raises(ReportError) as exc_info:
        load_text(text)
    assert expected_message in str(exc_info.value)


YAML_FRAGMENTS = [
    *"\n  :-[]{},#&*!|>'\"%`?\t",
    ": ",
    "\n  ",
    "data",
    "variables",
    "selection",
    "predict",
    "output",
    "a",
    "1",
]


@given(st.lists(st.sampled_from(YAML_FRAGMENTS), max_size=14).map("".join))
def test_arbitrary_text_loads_or_raises_error_with_location(load_text, text):
    try:
        formula = load_text(BASE + text).formula
    except ReportError as error:
        formula = "y ~ x" if "sales.yaml" in error.location else None
    assert formula.startswith("y ~ x")


def test_portable_dict_omits_directories_and_urls(load_text):
    file_config = load_text(
        "data: /secret/d.csv\nformula: y ~ x\npredict: /secret/n.csv\ncss: /secret/a.css\n"
    )
    assert file_config.to_portable_dict() == {
        "data": {"path": "d.csv"},
        "formula": "y ~ x",
        "predict": {"path": "n.csv"},
        "marginal_means": "observed",
    }
    query_config = load_text(
        "data: {url: 'postgresql://u:pw@host/db', query: select 1}\nformula: y ~ x\n"
    )
    assert query_config.to_portable_dict() == {
        "data": {},
        "formula": "y ~ x",
        "marginal_means": "observed",
    }
