"""Getting a wanted object onto the server: the write ladder and what surrounds it."""
