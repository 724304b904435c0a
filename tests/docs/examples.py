"""The manual's example configs. To redraw their figures: python -m tests.docs.examples

A YAML block that has `data` is a whole config. Any other block adds its keys to the page's previous
example. The text from a block to the next one shows that example's output.
"""

import re
import shutil
import tempfile
from pathlib import Path

import pandas as pd
import yaml

import reportgen
from reportgen.immutable import immutable
from tests.support import CONFIGS, ROOT

PAGE_PATHS = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
PAGES = {path.relative_to(ROOT).as_posix(): path.read_text("utf-8") for path in PAGE_PATHS}
ENVIRONMENT = {"DATABASE_URL": "sqlite:///shop.db", "STORE": "York"}
CONFIG_NAME = "example.yaml"
_BLOCK_PATTERN = re.compile(r"```yaml\n(.*?)```\n(.*?)(?=```yaml|\Z)", re.DOTALL)
_SETTING_PATTERN = re.compile(r"^(\w+):.*\n(?: .*\n)*", re.MULTILINE)


@immutable
class Example:
    page: str
    line_number: int
    text_by_key: dict[str, str]
    following_text: str

    def __str__(self):
        return f"{self.page}:{self.line_number}"

    @property
    def config_text(self):
        return "".join(self.text_by_key.values())

    @property
    def excerpt(self):
        """The block quotes that follow the config, separated by blank lines."""
        return "\n".join(re.findall(r"(?m)(?:^>.*\n)+", self.following_text))

    @property
    def transcripts(self):
        """The arguments and the printed text of each command in a `console` block."""
        return re.findall(r"(?s)```console\n\$ reportgen (.*?)\n(.*?)```", self.following_text)

    @property
    def figure_paths(self):
        links = re.findall(r"!\[.*\]\((.*\.svg)\)", self.following_text)
        return [(ROOT / self.page).parent / link for link in links]

    def write_inputs(self, directory):
        """Write the config and the example data to `directory`."""
        shutil.copytree(CONFIGS, directory, dirs_exist_ok=True)
        (directory / "exports").mkdir()
        for store, rows in pd.read_csv(CONFIGS / "prices.csv").groupby("store"):
            rows.to_csv(directory / f"exports/sales-{store}.csv", index=False)
        (directory / CONFIG_NAME).write_text(self.config_text, "utf-8")

    def write_reports(self, directory):
        """Write the config's own outputs to `directory`, and return its reports as Markdown."""
        self.write_inputs(directory)
        settings = yaml.safe_load(self.config_text)
        has_several_responses = re.match(r"[^(~]*,", settings["formula"])
        stem = "report"
        stem += "-{response}" if has_several_responses else ""
        stem += "-{group}" if "by" in settings else ""
        outputs = settings.get("output", [])
        outputs = [outputs] if isinstance(outputs, str) else outputs
        output_text = yaml.safe_dump({"output": [*outputs, f"markdown/{stem}.md"]})
        config_text = "".join((self.text_by_key | {"output": output_text}).values())
        (directory / CONFIG_NAME).write_text(config_text, "utf-8")
        reportgen.run(directory / CONFIG_NAME, jobs=1)
        return [path.read_text("utf-8") for path in directory.glob("markdown/*.md")]


def iter_examples(page):
    text, text_by_key = PAGES[page], {}
    for match in _BLOCK_PATTERN.finditer(text):
        settings = {setting[1]: setting[0] for setting in _SETTING_PATTERN.finditer(match[1])}
        if "jobs" in settings:  # a GitHub workflow
            continue
        text_by_key = settings if "data" in settings else text_by_key | settings
        yield Example(page, text.count("\n", 0, match.start()) + 1, text_by_key, match[2])


def get_figure_path(directory, name):
    """Return the path of the figure file `name` that `write_reports` wrote to `directory`."""
    return directory / "markdown/report-md" / name


EXAMPLES = [example for page in PAGES for example in iter_examples(page)]


def main():
    for example in (example for example in EXAMPLES if example.figure_paths):
        with tempfile.TemporaryDirectory() as directory:
            example.write_reports(Path(directory))
            for path in example.figure_paths:
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(get_figure_path(Path(directory), path.name), path)


if __name__ == "__main__":
    main()
