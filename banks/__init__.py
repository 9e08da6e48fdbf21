"""The banks that ship with the package."""
