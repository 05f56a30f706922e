"""A kubectl plugin for the last-applied annotation."""

__version__ = "0.3.0"
