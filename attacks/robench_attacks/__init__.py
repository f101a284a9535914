"""The built-in searches, one a file."""
