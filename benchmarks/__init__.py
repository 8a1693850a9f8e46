"""Measures tabsra beside its peers. Run it with `python -m benchmarks`."""
