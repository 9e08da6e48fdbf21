"""Noise, injections and the challenge's datasets."""
