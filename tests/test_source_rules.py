"""Rules for the source tree: its declared dependencies, its layers and its names."""

import ast
import re
import sys
import tomllib
from collections import Counter
from functools import cache
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest

from reportgen.models.registry import list_family_names

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]
RUNTIME_EXTRAS = EXTRAS.keys() - {"test", "lint"}

# Distributions that are loaded without an import statement.
DATABASE_DRIVERS = {"psycopg", "pymysql"}  # by SQLAlchemy
PYTEST_PLUGINS = {"pytest-timeout", "pytest-xdist"}


def normalize_name(requirement):
    """Return the distribution name in `requirement`, normalized as in PEP 503."""
    return re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def get_declared(requirements):
    return set(map(normalize_name, requirements)) - {PROJECT["name"]}


def get_runtime_declared():
    optional = [requirement for extra in RUNTIME_EXTRAS for requirement in EXTRAS[extra]]
    return get_declared([*PROJECT["dependencies"], *optional])


@cache
def parse_checked_nodes(path):
    """Return the nodes in the module at `path` whose types the rules below examine."""
    node_types = (ast.Import, ast.ImportFrom, ast.ClassDef, ast.Compare, ast.Attribute)
    return [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, node_types)]


@pytest.fixture(autouse=True, scope="module")
def release_syntax_trees():
    yield
    parse_checked_nodes.cache_clear()


def iter_ast_nodes(directory, node_type):
    for path in (ROOT / directory).rglob("*.py"):
        yield from (node for node in parse_checked_nodes(path) if isinstance(node, node_type))


@cache
def find_imported(directory):
    """Return the third-party distributions that the modules under `directory` import."""
    modules = {alias.name for node in iter_ast_nodes(directory, ast.Import) for alias in node.names}
    modules |= {node.module for node in iter_ast_nodes(directory, ast.ImportFrom) if not node.level}
    packages = {module.partition(".")[0] for module in modules}
    packages -= {*sys.stdlib_module_names, "reportgen", "tests"}
    distributions = packages_distributions()
    return {normalize_name(distributions.get(package, [package])[0]) for package in packages}


def test_runtime_dependencies_match_source_imports():
    assert get_runtime_declared() == find_imported("reportgen") | DATABASE_DRIVERS


def test_test_extra_matches_test_imports():
    expected = (find_imported("tests") - get_runtime_declared()) | PYTEST_PLUGINS
    assert get_declared(EXTRAS["test"]) == expected


def test_test_extra_includes_every_runtime_extra():
    assert f"{PROJECT['name']}[{','.join(sorted(RUNTIME_EXTRAS))}]" in EXTRAS["test"]


def test_sections_do_not_access_the_factorization():
    forbidden = {"basis", "triangle", "subspaces", "submodels", "covariance", "loadings", "link"}
    assert forbidden.isdisjoint(
        node.attr for node in iter_ast_nodes("reportgen/report", ast.Attribute)
    )


def test_no_family_or_link_name_is_compared_outside_models():
    names = {*list_family_names(), "logit", "identity"} - {"linear"}  # also a predictor's shape
    for package in ("inference", "diagnostics", "analysis", "monitoring", "report"):
        for comparison in iter_ast_nodes(f"reportgen/{package}", ast.Compare):
            constants = (n.value for n in ast.walk(comparison) if isinstance(n, ast.Constant))
            assert names.isdisjoint(constants), ast.unparse(comparison)


def test_class_names_are_unique():
    names = Counter(node.name for node in iter_ast_nodes("reportgen", ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_package_is_listed_for_the_wheel():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())
    directories = (path.parent.relative_to(ROOT) for path in ROOT.glob("reportgen/**/__init__.py"))
    expected = {".".join(directory.parts) for directory in directories}
    assert expected <= set(settings["tool"]["setuptools"]["packages"])
