"""The three forms and the choice among them, beside optbinning's scorecard and EBM."""

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks import datasets, measure
from benchmarks.bench import Bench
from benchmarks.datasets import Dataset
from benchmarks.findings import Findings, Target, markdown, table
from benchmarks.models import AUTO, EBM, OPTBINNING, SCORECARD, SWITCHES, TABSRA
from benchmarks.sections import synthetic
from tabsra.core.scorecard import directions

SIMPLER, TIME, SHARE = "Simpler form", "Time over attention’s", "{:.0%}"


def run(bench: Bench) -> Findings:
    main = bench.load(datasets.MAIN)
    sets = [*main, *(datasets.load_suite(name, bench.data) for name in datasets.BINARY_SUITE)]
    scores = bench.mean_scores([OPTBINNING, SCORECARD, SWITCHES, TABSRA, AUTO], sets)
    choices = table({data.name: _choices(data) for data in sets}, "Data")
    six, every = scores.loc[list(datasets.MAIN)].mean(), scores.mean()
    ebm = bench.mean_scores([EBM], main)[EBM.name].mean(skipna=False)
    turns = np.concatenate([_turns(data) for data in sets])
    targets = [
        Target(
            "Six main sets: mean AUC of switches minus EBM's",
            six[SWITCHES.name] - ebm,
            "at least",
            0,
        ),
        Target(
            "Six main sets: mean AUC of the scorecard minus optbinning's",
            six[SCORECARD.name] - six[OPTBINNING.name],
            "at least",
            1.5,
        ),
        Target(
            "14 tables: mean AUC of auto minus attention's",
            every[AUTO.name] - every[TABSRA.name],
            "at least",
            -0.15,
        ),
        Target(
            "14 tables: fits in which auto takes a simpler form",
            choices[SIMPLER].mean(),
            "at least",
            2 / 3,
            SHARE,
        ),
        Target(
            "14 tables: numeric curves with more than one turn",
            (turns > 1).mean(),
            "at most",
            0.1,
            "{:.1%}",
        ),
        Target(
            "14 tables: fit time of auto over attention's",
            gmean(choices[TIME]),
            "at most",
            1.5,
            "{:.2f}×",
        ),
        Target(
            "Synthetic 3: switches that auto puts on x5 at 0",
            _switches_on_x5(),
            "at least",
            4,
            "{:.0f}",
        ),
    ]
    frame = scores.join(choices).rename(columns={TABSRA.name: "Attention"})
    frame.loc["Mean, six main sets"], frame.loc["Mean"] = (
        frame.iloc[: len(main)].mean(),
        frame.mean(),
    )
    frame.loc[frame.index[-2:], TIME] = gmean(choices[TIME].iloc[: len(main)]), gmean(choices[TIME])
    return Findings({"forms": markdown(frame, {SIMPLER: SHARE})}, targets)


def _choices(data: Dataset) -> dict[str, float]:
    auto, attention = (
        [measure.fit(model, fold) for fold in data.folds] for model in (AUTO, TABSRA)
    )
    return {
        SIMPLER: float(np.mean([fit.estimator.form_ != "attention" for fit in auto])),
        TIME: sum(fit.seconds for fit in auto) / sum(fit.seconds for fit in attention),
    }


def _turns(data: Dataset) -> pd.Series:
    """Count the turns of every numeric curve that is not flat, in the form with switches."""
    cards = (measure.fit(SWITCHES, fold).estimator.scorecard_ for fold in data.folds)
    runs = pd.Series(
        [len(directions(c.path)) for card in cards for n in card.terms for c in card.curves(n)]
    )
    return runs[runs > 0] - 1


def _switches_on_x5() -> int:
    found = (switch.where for switch in AUTO.fit(synthetic.generate("Synthetic 3")).switches_)
    return sum(where.input == "x5" and 0 in (where.low, where.high) for where in found)
