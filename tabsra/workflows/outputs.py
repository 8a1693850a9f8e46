"""Where a command may write the file that it was asked for."""

from collections.abc import Iterable
from pathlib import Path

from tabsra.core.errors import InputError
from tabsra.core.files import sha256_of_file
from tabsra.workflows.workspace import Workspace


def require_own(space: Workspace, out: Path, inputs: Iterable[Path]) -> None:
    """Refuse an output among the project's inputs and records, or over someone else's file.

    A file is tabsra's if the ledger has its hash as that of an output. An empty one holds nothing.
    """
    project, target = space.project, out.resolve()
    sources = (project.data, project.monitor.batches, project.monitor.outcomes)
    data = [project.expectations, *(source and source.path for source in sources)]
    named = (space.folder / Path(name).expanduser() for name in data if name)
    for kept in (*inputs, space.path, space.registry.root, *named):
        if target.is_relative_to(kept.resolve()) or target.match(str(kept.resolve())):
            raise InputError(f"{out} would overwrite, or lie inside, {kept}. Choose another name.")
    if out.is_dir():
        raise InputError(f"{out} is a folder. Name the file to write.")
    if out.exists() and not (out.is_file() and _holds_nothing_new(space, out)):
        raise InputError(
            f"{out} exists, and this project did not write it as it is now. Choose another name, "
            "or remove the file."
        )


def _holds_nothing_new(space: Workspace, out: Path) -> bool:
    written = {entry.details.get("out_sha256") for entry in space.registry.history().entries}
    return not out.stat().st_size or sha256_of_file(out) in written
