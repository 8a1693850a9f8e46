import subprocess
import sys

import pytest

from tabsra.core.files import replacing

WRITE_HALF = """
import sys
from pathlib import Path
from tabsra.core.files import replacing
with replacing(Path(sys.argv[1])) as partial:
    partial.write_text("half")
    print(flush=True)
    input()
"""


def names(folder):
    return [path.name for path in folder.iterdir()]


@pytest.fixture
def rival(tmp_path):
    """Another process, which is in the middle of writing a[1].csv."""
    line = [sys.executable, "-c", WRITE_HALF, tmp_path / "a[1].csv"]
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        yield process


def test_writers_with_one_process_id_do_not_share_a_file(tmp_path):
    path = tmp_path / "a.csv"
    with replacing(path) as first:
        first.write_text("first")
        with replacing(path) as second:
            second.write_text("second")
        assert path.read_text() == "second"
    assert (path.read_text(), names(tmp_path)) == ("first", ["a.csv"])


def test_a_live_writer_is_left_to_finish(tmp_path, rival):
    with replacing(path := tmp_path / "a[1].csv") as partial:
        partial.write_text("whole")
    rival.communicate(b"\n")
    assert (rival.returncode, path.read_text(), names(tmp_path)) == (0, "half", [path.name])


def test_what_a_killed_writer_left_is_cleared_away(tmp_path, rival):
    rival.kill()
    rival.wait()
    assert any(name.endswith(".partial") for name in names(tmp_path))
    with replacing(path := tmp_path / "a[1].csv") as partial:
        partial.write_text("whole")
    assert (path.read_text(), names(tmp_path)) == ("whole", [path.name])


def test_a_failed_write_changes_nothing(tmp_path):
    (path := tmp_path / "a.csv").write_text("before")
    with pytest.raises(OSError, match="disk full"), replacing(path):
        raise OSError("disk full")
    assert (path.read_text(), names(tmp_path)) == ("before", ["a.csv"])
