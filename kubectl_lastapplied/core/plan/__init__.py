"""Plans, as values. Nothing here asks the server or writes."""
