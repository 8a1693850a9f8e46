"""The demo's project: a generated loan portfolio, its project file and its suite."""

from importlib.resources import files
from pathlib import Path

from tabsra.config import load_project
from tabsra.core.errors import InputError
from tabsra.data import project_table
from tabsra.data.reader import read_sheet
from tabsra.data.validation import draft_suite
from tabsra.demo.portfolio import loans

PER_MONTH = 1000


def create(folder: Path) -> Path:
    """Write two years of loans and a project for them into a new or empty folder."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty. Name a new folder for the demo.")
    history = write_months(folder / "history", "2023-01", "2024-12")
    path = folder / "project.yaml"
    path.write_bytes((files(__name__) / "project.yaml").read_bytes())
    project = load_project(path)
    frame = project_table(read_sheet(history), project).frame
    suite = draft_suite(frame, project, list(project.columns))
    (folder / str(project.expectations)).write_text(suite.text(), encoding="utf-8")
    return path


def write_months(folder: Path, first: str, last: str, outcomes: bool = True) -> Path:
    """Write the applications of some months as one CSV file."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{first if first == last else f'{first}-to-{last}'}.csv"
    loans(first, last, PER_MONTH).drop(columns=[] if outcomes else "defaulted").to_csv(
        path, index=False
    )
    return path
