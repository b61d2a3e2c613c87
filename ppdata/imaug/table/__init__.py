"""Operators for table recognition."""
