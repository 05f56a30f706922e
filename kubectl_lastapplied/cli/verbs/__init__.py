"""One module a verb. Each imports its work late, so that help and usage errors are quick."""
