"""Whole processes, ours beside kubectl on one server. docs/performance.md gives the method."""
