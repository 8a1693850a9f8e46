"""Self-explaining scikit-learn estimators for raw tables. Only this package uses torch."""
