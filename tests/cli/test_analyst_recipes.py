"""Each recipe for analysts in the docs, run as it is printed."""

import html
import re
import shutil

import pytest

import reportgen
from tests.support import CONFIGS, ROOT

PAGE = (ROOT / "docs/analyst-recipes.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"\n## (\w+)(.*?)(?=\n## |\Z)", PAGE, re.DOTALL))
# The exit status of each recipe, and phrases that its pages contain besides the quoted excerpt.
EXPECTED_OUTPUTS = {
    "Pricing": (0, ["promotion 1 week earlier"]),
    "Monitoring": (3, ["Leeds Stale", "Derby Alert −25.6%"]),
    "Forecast": (0, ["percentage error is 3.56%", "Actual, fitted and forecast values"]),
    "Drivers": (0, ["400 customers", "Added last"]),
    "Surface": (0, ["Contours of the desirability", "in coded units"]),
    "Calibration": (0, ["The detection limit is 1.54 mg/L"]),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", SECTIONS)
def test_recipe_writes_its_excerpt(name, tmp_path):
    config = re.search(r"```yaml\n(.*?)```", SECTIONS[name], re.DOTALL)[1]
    for file_name in re.findall(r"(?:data|path): ([\w-]+\.csv)", config):
        shutil.copy(CONFIGS / file_name, tmp_path)
    (tmp_path / "recipe.yaml").write_text(config, encoding="utf-8")
    exit_status, phrases = EXPECTED_OUTPUTS[name]
    assert reportgen.run(tmp_path / "recipe.yaml", jobs=1).exit_status == exit_status
    markup = "".join(page.read_text("utf-8") for page in tmp_path.glob("reports/*.html"))
    text = " ".join(html.unescape(re.sub("<[^>]+>", "", re.sub("</t[dh]>", " ", markup))).split())
    excerpt = " ".join(re.findall(r"(?m)^> (.*)", SECTIONS[name])).replace("*", "")
    assert [phrase for phrase in (excerpt, *phrases) if phrase not in text] == []
