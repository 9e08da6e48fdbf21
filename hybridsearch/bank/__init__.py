"""Placement, prior and the bank file."""
