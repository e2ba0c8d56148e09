"""Benchmarks of predictive accuracy and calibration."""
