"""Operators for classifying which way up a line is."""
