"""The tests of a trained model: baselines, comparison, leaks, audits and explanations."""
