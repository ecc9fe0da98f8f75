"""Quality against the rivals, on the same rows."""
