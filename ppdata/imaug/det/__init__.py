"""Operators for text detection."""
