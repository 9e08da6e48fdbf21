"""Pairing, time slides and the ranking statistic eta0."""
