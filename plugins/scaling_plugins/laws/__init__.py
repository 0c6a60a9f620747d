"""Built-in laws. Every module here is found without being listed."""
