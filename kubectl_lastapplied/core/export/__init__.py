"""From a live object to the manifest that a person would have written."""
