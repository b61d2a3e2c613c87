"""Operators for photographs."""
