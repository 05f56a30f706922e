"""What a dry run makes known: the forecast for an object, and what could not be checked."""
