"""Each recipe in the docs, run as it is printed."""

import html
import re
import shutil
import zipfile

import pytest

import reportgen
from tests.support import CONFIGS, ROOT

PAGE = (ROOT / "docs/recipes.md").read_text(encoding="utf-8")
RECIPES = dict(re.findall(r"## (\w+).*?```yaml\n(.*?)```", PAGE, re.DOTALL))
EXCERPTS = {
    name: " ".join(re.findall(r"(?m)^> (.*)", text)).replace("*", "").removesuffix(" …")
    for name, text in re.findall(r"## (\w+)(.*?)(?=\n## |\Z)", PAGE, re.DOTALL)
}
EXPECTED_OUTPUTS = {
    "Trial": ("results.docx", ["Dunnett’s method", "left out 6 patients", "Age (years)"], "pdf"),
    "Moderation": (
        "results.docx",
        ["Step 2: Main effects", "Johnson–Neyman", "standard deviations, and correlations"],
        "png",
    ),
    "Readmission": ("results.docx", ["420 patients", "Unadjusted", "by subgroup"], "svg"),
    "Event": ("results.docx", ["fixed effects for region", "clustered by region"], "pdf"),
    "Specifications": (
        "results.tex",
        ["Pooled", "From 2019", "fixed effects", "by worker and firm"],
        "pdf",
    ),
}


def read_document_text(path):
    if path.suffix == ".docx":
        with zipfile.ZipFile(path) as archive:
            markup = archive.read("word/document.xml").decode()
        return " ".join(html.unescape(re.sub("<[^>]+>", "", markup)).split())
    return "".join(file.read_text(encoding="utf-8") for file in path.parent.rglob("*.tex"))


@pytest.mark.slow
@pytest.mark.parametrize("field", RECIPES)
def test_recipe_writes_expected_tables_and_figures(field, tmp_path):
    shutil.copy(CONFIGS / re.match(r"data: (\S+)", RECIPES[field])[1], tmp_path)
    (tmp_path / "paper.yaml").write_text(RECIPES[field], encoding="utf-8")
    assert reportgen.run(tmp_path / "paper.yaml").exit_status == 0
    name, phrases, figure_suffix = EXPECTED_OUTPUTS[field]
    text = read_document_text(tmp_path / "paper" / name)
    assert [phrase for phrase in phrases if phrase not in text] == []
    assert EXCERPTS[field] in text
    assert list((tmp_path / "paper").glob(f"*.{figure_suffix}"))
