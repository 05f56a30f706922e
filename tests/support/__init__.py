"""What the tests share: a user at a shell, manifests, a faulty gateway, scripted editors."""
