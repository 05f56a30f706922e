"""Results as lines, diffs, tables and reports. The only code that prints."""
