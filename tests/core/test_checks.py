import pytest

from tabsra.config import Policy
from tabsra.core.checks import Check, holm_adjusted, verdict_of
from tabsra.core.formatting import listing, number, percent, readable


def check(id, status, p_value=None):
    return Check(id=id, title=id, status=status, n=1, message="", p_value=p_value)


def test_a_failure_must_survive_the_correction_for_many_checks():
    suspect, others = check("a", "fail", 0.01), [check(str(i), "pass", 0.5) for i in range(9)]
    assert holm_adjusted([suspect], 0.05)[0].status == "fail"
    assert holm_adjusted([suspect, *others], 0.05)[0].status == "warn"
    assert holm_adjusted([check("a", "fail", 0.001), *others], 0.05)[0].status == "fail"
    assert holm_adjusted([check("a", "fail"), *others], 0.05)[0].status == "fail"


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
    assert [percent(x) for x in (0.9996, 1.0)] == [">99.9%", "100.0%"]
    assert [readable(name) for name in ("NumInqLast6M", "annual_inc", "PAY_0", "x1")] == [
        "Num inq last 6M",
        "Annual inc",
        "PAY 0",
        "X1",
    ]


def test_a_warning_that_could_be_chance_is_a_note_and_no_pass():
    doubtful, real = holm_adjusted([check("a", "warn", 0.2), check("b", "warn", 0.04)], 0.05)
    assert (doubtful.note, doubtful.status, real.note) == (True, "not_assessable", False)
    assert (verdict_of([doubtful]), verdict_of([doubtful, real])) == ("pass", "warn")


def test_only_limits_that_hide_faults_count_as_loosened():
    looser = {"min_auc": 0.5, "max_overfit": 0.2, "leak_score": 1, "significance": 0.001}
    looser |= {"min_drift_psi": 0.5}
    stricter = {"min_r2": 0.5, "max_error_gap": 0.01, "min_role_share": 0.001}
    assert {limit.key for limit in Policy(**looser, **stricter).loosened()} == set(looser)
