"""A throwaway etcd and kube-apiserver on loopback, for the tests, the demo and the benchmarks."""
