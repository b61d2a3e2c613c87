"""A small trainer with compact reference models, to try a config and its data from end to end."""
