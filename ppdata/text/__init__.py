"""Dictionaries, graphemes, writing direction and fonts."""
