import pytest

from tests.support import program, public_data


@pytest.mark.parametrize("find", [public_data, program])
@pytest.mark.parametrize(("ci", "outcome"), [("", pytest.skip), ("true", pytest.fail)])
def test_what_is_absent_skips_a_test_but_fails_it_in_ci(monkeypatch, find, ci, outcome):
    monkeypatch.setenv("CI", ci)
    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match="absent") as ended:
        find("absent")
    assert ended.type is outcome.Exception
