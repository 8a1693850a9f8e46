"""A quantity's objective and exposure: what is inferred, what is proposed, and what is refused."""

import numpy as np
import pytest

from tabsra.config import load_project
from tabsra.config.stored import StoredSettings
from tabsra.core.errors import InputError
from tabsra.workflows.init import draft_project
from tests.support import dataset, insured, project_for

COUNTS, SETTINGS = insured("poisson", 3000)


@pytest.mark.parametrize("objective", ["poisson", "tweedie", "gamma", "fraction"])
def test_a_project_without_an_objective_infers_it(objective):
    frame, settings = insured(objective, 3000)
    data = dataset(frame, **settings | {"objective": None})
    assert data.project.objective.name == objective
    assert data.summary.objective_reason
    assert dataset(frame, **settings).summary.objective_reason == ""


def test_squared_error_is_for_negative_outcomes_or_by_request():
    assert dataset(COUNTS.assign(y=COUNTS["y"] - 1)).project.objective.name == "squared"
    assert dataset(COUNTS, objective="squared").project.objective.name == "squared"


def test_settings_that_were_stored_without_an_objective_are_squared():
    project = project_for(COUNTS)
    stored = StoredSettings.of(project).model_dump(
        exclude={"objective", "tweedie_power", "exposure"}
    )
    restored = StoredSettings(**stored).as_project(project)
    assert dataset(COUNTS).project.objective.name == "poisson"
    assert restored.with_objective("poisson").objective.name == "squared"


def test_rows_hold_the_rate_and_are_weighted_by_weight_times_exposure():
    frame = COUNTS.assign(w=np.where(COUNTS["sex"] == "F", 3, 1))
    data = dataset(frame, **SETTINGS, weight="w")
    test, rows = frame[data.is_test], data.test
    assert "years" not in data.schema
    assert rows.mean(rows.y) == pytest.approx(test["w"] @ test["y"] / (test["w"] @ test["years"]))
    assert rows.per_case.weight == pytest.approx(test["w"] / test["w"].mean())


def test_rows_without_a_usable_exposure_are_left_out_and_counted():
    frame = COUNTS.copy()
    frame.loc[:2, ["years", "y"]], frame.loc[3:4, ["years", "y"]] = (0, 0), (0, 1)
    frame.loc[5, "years"] = np.nan
    assert dataset(frame, **SETTINGS).summary.left_out == {
        "no known exposure": 1,
        "an exposure of zero, but an outcome above zero": 2,
        "an exposure of zero": 3,
    }


@pytest.mark.parametrize(
    ("cells", "settings", "message"),
    [
        ({"years": -1}, {}, "'years' is negative in 1 row"),
        ({"y": -1}, {}, "needs outcomes that are 0 or more, but 'y' is not in 1 row"),
        ({"y": -1}, {"objective": None}, "`exposure` needs a target that is never negative"),
        ({}, {"objective": "gamma"}, "'y' is 0 in .* `ignore: 0`"),
        ({}, {"objective": "fraction", "exposure": None}, "from 0 to 1.*`objective: poisson`"),
        ({}, {"objective": "squared"}, "`exposure` needs the objective poisson"),
        ({}, {"positive": 1}, "`objective` is for a quantity"),
        ({}, {"exposure": "yeers"}, "'yeers'.*'years'"),
        ({}, {"weight": "years"}, "cannot have a second role"),
        ({}, {"tweedie_power": 1.2}, "needs `objective: tweedie`"),
        ({}, {"objective": "tweedie", "tweedie_power": 2}, "tweedie_power"),
        (
            {},
            {
                "objective": None,
                "controls": {"edits": {"input": "power", "below": 50, "add": 1, "reason": "r"}},
            },
            "depend on the objective",
        ),
    ],
)
def test_bad_input_is_refused_by_its_cause(cells, settings, message):
    frame = COUNTS.copy()
    for name, value in cells.items():
        frame.loc[0, name] = value
    with pytest.raises(InputError, match=message):
        dataset(frame, **SETTINGS | settings)


@pytest.mark.parametrize(
    ("given", "objective", "exposure"),
    [
        ({"target": "ClaimNb"}, "poisson", "Exposure"),
        ({"target": "ClaimAmount"}, "tweedie", "Exposure"),
        ({"target": "ClaimAmount", "ignore": ["0"]}, "gamma", "ClaimNb"),
    ],
)
def test_init_proposes_both_and_keeps_the_other_outcome_out(tmp_path, given, objective, exposure):
    frame = COUNTS.rename(columns={"y": "ClaimNb", "years": "Exposure"}).drop(columns="policy")
    amounts = np.random.default_rng(0).gamma(frame["ClaimNb"], 900).round(2)
    frame.assign(ClaimAmount=amounts, IDpol=7 * frame.index).to_csv(tmp_path / "m.csv", index=False)
    draft = draft_project(str(tmp_path / "m.csv"), tmp_path / "m.yaml", given)
    project = load_project(tmp_path / "m.yaml")
    assert (project.objective_name, project.exposure, project.id) == (objective, exposure, "IDpol")
    assert list(draft.data.schema) == ["power", "licence", "area", "noise"]


def drafted(folder, frame, target):
    frame.to_csv(folder / "m.csv", index=False)
    return draft_project(str(folder / "m.csv"), folder / "m.yaml", {"target": target}).data


def test_init_does_not_divide_a_rate_by_its_exposure_again(tmp_path):
    frame = COUNTS.rename(columns={"years": "exposure"})
    data = drafted(
        tmp_path, frame.assign(frequency=frame.pop("y") / frame["exposure"]), "frequency"
    )
    train = COUNTS[~data.is_test]
    assert (data.project.exposure, data.project.weight) == (None, "exposure")
    assert data.train.mean(data.train.y) == pytest.approx(train["y"].sum() / train["years"].sum())


def test_init_asks_about_a_fraction_with_a_few_outcomes_above_one(tmp_path):
    frame = insured("fraction", 3000)[0]
    frame.loc[:4, "y"] = 1.03
    with pytest.raises(InputError, match="from 0 to 1 in all but 5 rows"):
        drafted(tmp_path, frame, "y")
