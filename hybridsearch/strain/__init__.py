"""Files in, stretches of good data out."""
