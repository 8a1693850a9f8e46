import pytest

from tabsra.records import Check, settle, verdict_of
from tabsra.words import listing, number, percent


def check(id, status, p_value=None):
    return Check(id=id, title=id, status=status, n=1, message="", p_value=p_value)


def test_a_failure_must_survive_the_correction_for_many_checks():
    suspect, others = check("a", "fail", 0.01), [check(str(i), "pass", 0.5) for i in range(9)]
    assert settle([suspect], 0.05)[0].status == "fail"
    assert settle([suspect, *others], 0.05)[0].status == "warn"
    assert settle([check("a", "fail", 0.001), *others], 0.05)[0].status == "fail"
    assert settle([check("a", "fail"), *others], 0.05)[0].status == "fail"


@pytest.mark.parametrize(
    ("statuses", "verdict"),
    [(["pass"], "pass"), (["pass", "not_assessable"], "warn"), (["warn", "fail"], "fail")],
)
def test_the_verdict_is_the_worst_status(statuses, verdict):
    assert verdict_of(check(status, status) for status in statuses) == verdict


def test_figures_read_as_people_write_them():
    assert [number(x) for x in (2024, 12345.6, 0.012344, -0.0)] == [
        "2024",
        "12,346",
        "0.01234",
        "0",
    ]
    assert [percent(x) for x in (0.00001, 0.0019, 0.25)] == ["<0.01%", "0.19%", "25.0%"]
    assert listing("abcde", 3) == "a, b and 3 more"
