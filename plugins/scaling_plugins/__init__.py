"""The built-in plugins. They use the public API and the same entry point as anybody's."""
