"""A real kube-apiserver on loopback, for the tests, the demo and the benchmarks."""
