"""Print pip constraints that pin each dependency to its lower bound in pyproject.toml."""

import sys
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
for requirement in project["dependencies"]:
    if ">=" not in requirement:
        sys.exit(f"{requirement} has no lower bound. Give it one in pyproject.toml.")
    sys.stdout.write(requirement.replace(">=", "==") + "\n")
