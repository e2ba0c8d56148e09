"""Data sets, baselines, measurement and the journal that the benchmarks share."""
