"""The ranking models that ship with the package."""
