"""Dictionaries, graphemes and fonts."""
