"""Figures as the two papers print them. Nothing here was measured by this benchmark."""

# Amekoe et al., Table 3: (R², precision), in percent.
TABLE_3 = {
    "Synthetic 1": {
        "TabSRALinear, paper form": (100.00, 100.00),
        "Linear model": (100.00, 100.00),
        "TabNet": (99.97, 65.67),
        "XGBoost": (99.40, 99.85),
    },
    "Synthetic 2": {
        "TabSRALinear, paper form": (99.98, 99.79),
        "Linear model": (50.14, 96.82),
        "TabNet": (99.99, 49.97),
        "XGBoost": (99.30, 99.73),
    },
    "Synthetic 3": {
        "TabSRALinear, paper form": (99.72, 99.75),
        "Linear model": (49.91, 51.28),
        "TabNet": (99.20, 54.33),
        "XGBoost": (99.21, 75.55),
    },
}

# Amekoe et al., Table 4: mean AUC, or average precision for fraud, in percent.
_TABLE_4_MODELS = ("TabSRALinear, paper form", "Linear model", "Decision tree", "MLP", "XGBoost")
TABLE_4 = {
    data: dict(zip(_TABLE_4_MODELS, scores, strict=True))
    for data, scores in {
        "Bank Churn": (86.98, 76.93, 84.13, 87.08, 86.82),
        "Credit Default": (77.55, 72.53, 76.26, 78.24, 78.56),
        "Bank Marketing": (93.33, 90.79, 90.92, 93.44, 93.82),
        "Adult": (91.07, 90.50, 90.11, 91.45, 92.63),
        "Blastchar": (84.63, 84.54, 83.49, 84.63, 84.89),
        "HELOC": (79.43, 78.26, 76.76, 79.50, 79.75),
        "Credit Card Fraud": (86.58, 77.08, 79.66, 85.69, 86.54),
        "Telco averages": (90.52, 88.95, 90.21, 90.54, 91.13),
    }.items()
}

# Appadurai et al., Table 1: (accuracy, AUC).
TABLE_1 = {
    "Linear model": (0.69, 0.79),
    "Random forest, depth 5": (0.78, 0.91),
    "Feature attention, MLP output": (0.82, 0.88),
}
