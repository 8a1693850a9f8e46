"""A generated portfolio of personal loans, with truths planted for the audits to find.

- Employment is a switch: the debt ratio predicts default for employees, while for the
  self-employed it is cash in the bank that does.
- The scorecard in use today, `old_score`, knows nothing of that switch.
- Some applicants do not state their income, and some have no credit file.
- Sex and age are recorded and play no part in default.
- A broker campaign in the last months of 2024 shifts the sales channels.
- From February 2025 brokers return in force, and applicants use more of their card limits.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

CAMPAIGN, SHOCK_FROM = pd.period_range("2024-09", "2024-12", freq="M"), pd.Period("2025-02", "M")
NEVER_LATE = -1


def loans(first: str, last: str, per_month: int) -> pd.DataFrame:
    """Generate the applications of some months. A month is the same whenever it is asked for."""
    months = pd.period_range(first, last, freq="M")
    return pd.concat([_month(month, per_month) for month in months], ignore_index=True)


def _month(month: pd.Period, n: int) -> pd.DataFrame:
    rng = np.random.default_rng([month.year, month.month])
    drifted, shocked = month in CAMPAIGN, month >= SHOCK_FROM
    strain = rng.normal(size=n)  # what the bureau sees only in part
    broker = 0.45 if shocked else 0.26 if drifted else 0.08
    income = rng.lognormal(10.65 - 0.1 * strain, 0.42)
    days = pd.to_timedelta(np.sort(rng.integers(0, month.days_in_month, n)), "D")
    purposes = ["car", "home improvement", "debt consolidation", "other"]
    channels = [0.4 * (1 - broker), 0.6 * (1 - broker), broker]
    card_use = -0.6 + 0.15 * drifted + 0.8 * shocked + 0.4 * strain
    frame = pd.DataFrame(
        {
            "loan_id": [f"L{month.strftime('%y%m')}-{i:05}" for i in range(1, n + 1)],
            "applied_on": (month.start_time + days).date,
            "sex": rng.choice(["female", "male"], n),
            "age": np.clip(20 + rng.gamma(3.2, 7.5, n), 18, 84).astype(int),
            "employment": rng.choice(["employed", "self-employed"], n, p=[0.68, 0.32]),
            "income": income.round(-2),
            "amount": (income * rng.lognormal(-1.45, 0.5, n)).clip(1000, 60_000).round(-2),
            "term": rng.choice([24, 36, 48, 60], n, p=[0.2, 0.4, 0.2, 0.2]),
            "purpose": rng.choice(purposes, n, p=[0.32, 0.24, 0.28, 0.16]),
            "housing": rng.choice(["mortgage", "rent", "own"], n, p=[0.45, 0.4, 0.15]),
            "channel": rng.choice(["branch", "online", "broker"], n, p=channels),
            "bureau_score": (690 - 48 * strain + rng.normal(0, 32, n)).clip(380, 850).round(),
            "debt_to_income": (100 * expit(-0.85 + 0.1 * strain + rng.normal(0, 0.55, n))).round(1),
            "cash_buffer": rng.lognormal(0.9, 0.75, n).round(1),
            "card_use": (100 * expit(card_use + rng.normal(0, 0.95, n))).round(),
            "months_since_late": np.where(
                rng.random(n) < expit(-0.9 + 0.6 * strain), rng.integers(1, 73, n), NEVER_LATE
            ),
            "recent_searches": rng.poisson(np.exp(0.1 + 0.25 * strain)),
        }
    )
    frame["defaulted"] = (rng.random(n) < expit(_log_odds(frame))).astype(int)
    frame.loc[rng.random(n) < 0.07, "income"] = np.nan
    frame.loc[rng.random(n) < 0.03, "bureau_score"] = np.nan
    return frame.assign(old_score=_old_score(frame))


def _old_score(loans: pd.DataFrame) -> pd.Series:
    points = (
        600
        + 0.35 * (loans["bureau_score"].fillna(660) - 690)
        - 1.4 * (loans["debt_to_income"] - 31)
        - 0.45 * (loans["card_use"] - 40)
        - 12 * (loans["months_since_late"] > 0)
        - 5 * loans["recent_searches"]
    )
    return points.round().astype(int)


def _log_odds(loans: pd.DataFrame) -> pd.Series:
    employed, late = loans["employment"] == "employed", loans["months_since_late"]
    return (
        -3.3
        - 0.012 * (loans["bureau_score"] - 690)
        + employed * 0.075 * (loans["debt_to_income"] - 31)
        - ~employed * 1.35 * (np.log(loans["cash_buffer"] + 0.1) - 0.95)
        + 0.045 * (loans["card_use"] - 55).clip(lower=0)
        + (late > 0) * 1.3 * np.exp(-late / 18)
        + 0.17 * loans["recent_searches"]
        - 0.5 * np.log(loans["income"] / 42_000)
        + 0.012 * (loans["term"] - 40)
        + 0.45 * (loans["purpose"] == "debt consolidation")
        + 0.3 * (loans["housing"] == "rent")
        + 0.3 * (loans["channel"] == "broker")
    )
