"""From a command line to the objects that it means."""
