"""A plan for people: its content, in a terminal or in a pull request."""
