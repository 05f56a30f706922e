"""Flags and completion: calls a command and hands its result to output."""
