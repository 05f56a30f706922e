"""Getting a request to the server: kubeconfig, credentials, connections, retries."""
