"""Whole processes, ours beside kubectl on one server. docs/contributing/performance.md."""
