"""Every published figure. Run one with `python -m benchmarks.NAME`."""
