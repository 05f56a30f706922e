"""A kubectl plugin for the last-applied annotation."""

__version__ = "0.2.0"
