"""Labelled sets, and fitting a model to them."""
