"""Operators for formula recognition."""
