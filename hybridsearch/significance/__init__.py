"""False-alarm rates and the events file."""
