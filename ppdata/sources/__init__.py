"""Sources, which give the raw record for an index. Each format has one file."""
