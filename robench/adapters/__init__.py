"""Wrappers for models, attacks and data from other libraries."""
