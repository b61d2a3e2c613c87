"""Looking at a config's data before a run: what `check`, `preview` and `profile` do."""
