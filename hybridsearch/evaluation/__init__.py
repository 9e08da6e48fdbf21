"""Sensitivity, campaigns and published baselines."""
