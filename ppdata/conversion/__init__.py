"""From one format to another: what `convert` does."""
