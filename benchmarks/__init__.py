"""Run a benchmark as `python -m benchmarks.NAME` from the repository's root."""
