"""edit: the loop around the editor, and storing what was saved."""
