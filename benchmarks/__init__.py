"""Timings and slow checks of learning quality. Run `python -m benchmarks --help`."""
