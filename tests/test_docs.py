"""The manual's examples run, and its reference matches the code."""

import gzip
import json
import re
import shlex
import subprocess
import sys

import pytest
from pydantic import BaseModel
from ruamel.yaml import YAML

from tabsra.config import card, columns, controls, model, operations, parse_project, policy
from tabsra.config import project as settings
from tests.support import ROOT, command, public_data

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs/reference.md").read_text()


def blocks(language):
    return [
        b for page in PAGES for b in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)
    ]


def test_each_command_runs_in_the_order_of_the_pages_and_then_the_python_examples(tmp_path):
    lines = [
        line for block in blocks("sh") for line in block.splitlines() if line.startswith("tabsra ")
    ]
    assert len(lines) > 10
    for line in lines:
        done = command(*shlex.split(line)[1:], cwd=tmp_path)
        assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
    script = "\n".join(blocks("python"))
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True
    )
    assert "explain" in script
    assert done.returncode == 0, done.stderr


def test_the_walk_through_ends_in_an_approved_model(tmp_path):
    workbook = gzip.decompress(public_data("credit_default.xls.gz").read_bytes())
    (tmp_path / "cards.xls").write_bytes(workbook)
    page = (ROOT / "docs/walk-through.md").read_text()
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page, re.S):
        if language == "yaml":
            with (tmp_path / "cards.yaml").open("a") as project:
                project.write(block)
        for line in block.splitlines() if language == "console" else ():
            done = command(*shlex.split(line)[1:], cwd=tmp_path)
            assert done.returncode == 0, f"{line}\n{done.stdout}{done.stderr}"
    listed = json.loads(command("versions", "cards.yaml", "--json", cwd=tmp_path).stdout)
    assert [(v["status"], v["card"]) for v in listed["versions"]] == [("approved", 2)]


@pytest.mark.parametrize("block", blocks("yaml"))
def test_each_project_file_is_valid(block):
    base, shown = (
        {"name": "x", "data": "x.csv", "target": "y", "positive": 1},
        YAML(typ="safe").load(block),
    )
    assert set(shown) <= parse_project(base | shown, "the docs").model_fields_set


def test_the_reference_has_every_key_with_its_default_and_meaning():
    classes = [
        value
        for module in (card, columns, controls, model, operations, policy, settings)
        for value in vars(module).values()
    ]
    for section in (c for c in classes if isinstance(c, type) and issubclass(c, BaseModel)):
        for name, field in section.model_fields.items():
            key = field.alias or name
            if field.description:
                row = re.search(
                    rf"\| `{key}` \|(.*)\| {re.escape(field.description.rstrip('.'))} \|", REFERENCE
                )
                assert row, key
                if isinstance(field.default, int | float):
                    assert json.dumps(field.default) in row[1], key


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
