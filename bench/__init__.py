"""Benchmarks of Headrace beside other readers. Run them from the repository root with `python -m`."""
