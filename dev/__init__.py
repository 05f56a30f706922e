"""What the make targets run: the lab, the demo, the benchmarks and the release."""
