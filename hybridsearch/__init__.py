"""A fast, coherent search for binary black hole mergers."""

__version__ = "0.1.0"
