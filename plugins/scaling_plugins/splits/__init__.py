"""Built-in splits."""
