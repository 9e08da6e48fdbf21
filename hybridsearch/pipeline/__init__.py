"""The stages in order, over work units and workers."""
