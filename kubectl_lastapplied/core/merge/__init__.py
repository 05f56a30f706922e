"""The one merge, and the patch or new object that carries its result."""
