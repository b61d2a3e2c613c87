"""Operators for super-resolution."""
