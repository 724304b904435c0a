"""Generate a commented starter config, for the forest example or for a user's data file."""

import os
from importlib.resources import files
from pathlib import Path

from reportgen.errors import ConfigKey, ReportError
from reportgen.immutable import immutable
from reportgen.storage import write_atomically

_HEADER_TEMPLATE = (
    "# Run this with: reportgen run {name}\n# `reportgen check {name}` shows how each "
    "column is read.\n"
)
_COMMENTED_OPTIONS = """
# Remove the # from a line to use it. `reportgen schema` lists every key.
# author: Your research group
# alpha: 0.05                    # tests are at this level, and intervals cover 1 - alpha
# exclude_rows: [1]              # data rows, counted from 1; the report discloses them
# focal_predictor: COLUMN        # the treatment or exposure whose effect leads the report
# standard_errors: {cluster: COLUMN}  # for rows that come in groups
# selection: {method: backward}  # or forward, stepwise
# layout: paper                  # Methods and Results; or brief, for two pages
# style: apa
# page: Letter
# output: ["{name}.pdf", "{name}.html", "{name}.docx"]
"""


@immutable
class Scaffold:
    """The files that `reportgen init` wrote, and the settings that it guessed."""

    files: list[Path]  # the config comes first
    guesses: dict[ConfigKey, object]


def write_scaffold(directory: Path, data_path: Path | None, response: str | None) -> Scaffold:
    """Write a starter config into `directory`. No existing file is replaced.

    It models `response`, or a guessed column, in the file at `data_path`. Without `data_path`,
    write the forest example and its data.
    """
    candidates = [
        directory / "config.yaml",
        directory / f"{data_path.name.partition('.')[0] if data_path else 'forest'}.yaml",
    ]
    config_path = next((path for path in candidates if not os.path.lexists(path)), None)
    if config_path is None:
        raise ReportError(
            "this file exists and is not replaced. Move it, or run init in another directory.",
            str(candidates[0]),
        )
    contents, guesses = {}, {}
    if data_path is None:
        examples = files("reportgen_configs")
        body = examples.joinpath("forest.yaml").read_text(encoding="utf-8")
        example_path = directory / "forest.csv"
        example_bytes = examples.joinpath("forest.csv").read_bytes()
        if not os.path.lexists(example_path):
            contents[example_path] = example_bytes
        elif not example_path.is_file() or example_path.read_bytes() != example_bytes:
            raise ReportError(
                "this file exists and is not replaced. Run init in another directory.",
                str(example_path),
            )
    else:
        # Imported late: it loads pandas, which the example does not need.
        from reportgen.scaffold.config_generator import propose_config

        proposal = propose_config(data_path, response)
        body = proposal.to_yaml()
        guesses = {key: guess.value for key, guess in proposal.settings.guesses.items()}
    config_text = _HEADER_TEMPLATE.format(name=config_path.name) + body + _COMMENTED_OPTIONS
    contents = {config_path: config_text.encode(), **contents}
    write_atomically(contents)
    return Scaffold(list(contents), guesses)
