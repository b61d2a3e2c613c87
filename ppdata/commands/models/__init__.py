"""Trained recognizers: opening one of any format, reading a line with it, and changing its dictionary."""
