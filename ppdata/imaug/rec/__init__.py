"""Operators for text recognition."""
