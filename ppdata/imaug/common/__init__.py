"""Operators that several tasks use."""
