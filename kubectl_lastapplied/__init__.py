"""A kubectl plugin for the last-applied annotation."""

__version__ = "0.1.0"
