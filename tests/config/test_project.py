import pytest

from tabsra import InputError
from tabsra.config import load_project, project_text

BASE = "name: loans\ndata: loans.csv\ntarget: BAD\npositive: 1\n"


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "project.yaml").write_bytes(text.encode(encoding))
        return load_project(tmp_path / "project.yaml")

    return load


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("protcted: [age]", "unknown key 'protcted'. Did you mean 'protected'"),
        ("policy: {min_acu: 0.7}", "`policy`: unknown key 'min_acu'. Did you mean 'min_auc'"),
        ("drop: [a]\ndrop: [b]", "line 6.*duplicate key"),
        ("drop: [a", "not valid YAML at line"),
        ("monotone: {a: up}", "'increasing' or 'decreasing'"),
        ("cutoff: {probability: 0.1, cost_ratio: 5}", "only one of"),
        ("cutoff: {probability: 20}", "less than 1"),
        ("allow_protected: [age]", "`protected` does not"),
        ("schedule: {retrain: weekly}", "no cron line"),
        ("schedule: {monitor: '0 0 6 * * *'}", "`schedule.monitor`.*Write five fields"),
        ("schedule: {timezone: Europe/Pariss}", "Did you mean 'Europe/Paris'"),
        ("outcome_days: 90", "needs the `time` column"),
        ("monitor: {outcomes: o.csv}", "need the `id` column"),
        ("id: BAD", "second role"),
    ],
)
def test_a_fault_is_named(load, line, cause):
    with pytest.raises(InputError, match=cause):
        load(BASE + line)


@pytest.mark.parametrize("key", ["database", "credentials"])
def test_a_password_is_refused_and_not_repeated(load, key):
    with pytest.raises(InputError) as refusal:
        load(BASE + f"storage: {{{key}: 'postgresql://me:hunter2@db/x'}}")
    assert "hunter2" not in str(refusal.value) + str(refusal.value.__cause__)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_people_type_it(load, encoding):
    typed = "Name: crédit\r\ndata: a.csv\r\nTARGET: 2024\r\npositive: yes\r\n"
    typed += "event: Favorable\r\nid:\r\ndrop: x\r\n"
    project = load(typed, encoding)
    assert (project.name, project.target, project.positive) == ("crédit", "2024", ["yes"])
    assert (project.event, project.id, project.drop) == ("favourable", None, ["x"])


def test_what_is_written_reads_back_and_takes_a_further_line(load):
    assert load(project_text(load(BASE)) + "drop: [a]\n").drop == ["a"]
    project = load(
        BASE + "drop: ['a: b', '007', 'null', '#x']\nspecial: {x: [-9, 0.5]}\ndecimal: ','"
    )
    assert load(project_text(project)) == project
