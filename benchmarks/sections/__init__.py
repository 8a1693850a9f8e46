"""The sections of the benchmark, in the order in which they run.

A section is a function from a `Bench` to `Findings`. To add one, write it and list it here.
"""

from collections.abc import Callable

from benchmarks.bench import Bench
from benchmarks.findings import Findings
from benchmarks.sections import (
    accuracy,
    alarms,
    alternatives,
    audits,
    calibration,
    cases,
    commands,
    decisions,
    forms,
    motor,
    paper_accuracy,
    reinforced,
    robustness,
    speed,
    suite,
    synthetic,
    wide,
)

SECTIONS: dict[str, Callable[[Bench], Findings]] = {
    "suite": suite.run,
    "motor": motor.run,
    "accuracy": accuracy.main_sets,
    "check": accuracy.check_sets,
    "categorical": accuracy.categorical_tables,
    "forms": forms.run,
    "speed": speed.run,
    "decisions": decisions.run,
    "calibration": calibration.run,
    "synthetic": synthetic.run,
    "table4": paper_accuracy.run,
    "robustness": robustness.run,
    "cases": cases.run,
    "reinforced": reinforced.run,
    "wide": wide.run,
    "audits": audits.run,
    "alternatives": alternatives.run,
    "drift": alarms.drift,
    "whole-run": commands.whole_run,
    "sizes": commands.sizes,
    "streaming": commands.streaming,
    "deployments": commands.deployments,
    "history": commands.history,
}

# The check sets stay out of tuning, or they could not reveal overfitted defaults.
QUICK = ("accuracy", "categorical", "speed")
