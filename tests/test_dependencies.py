"""pyproject.toml declares what the code imports, rather than count on what others bring along."""

import ast
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]
FEATURES = EXTRAS.keys() - {"dev", "bench"}


def imported(folder):
    """Yield the top-level name of each import, also of those inside a function."""
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


@pytest.mark.parametrize(
    ("folder", "extras"), [("tabsra", FEATURES), ("tests", {*FEATURES, "dev"})]
)
def test_every_imported_library_is_declared(folder, extras):
    lines = PROJECT["dependencies"] + [line for extra in extras for line in EXTRAS[extra]]
    declared = {canonicalize_name(Requirement(line).name) for line in lines}
    libraries = {*imported(folder)} - sys.stdlib_module_names - {"tabsra", "tests", "benchmarks"}
    providers = packages_distributions()
    assert libraries
    assert {
        name for name in libraries if declared.isdisjoint(map(canonicalize_name, providers[name]))
    } == set()
