"""Spectrum, whitening, glitch removal and drift."""
