"""Matched filter, triggers and signal-consistency tests."""
