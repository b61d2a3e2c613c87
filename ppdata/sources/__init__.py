"""From an index to a raw record. One file per format."""
