"""One module a verb. Each returns results and prints nothing."""
