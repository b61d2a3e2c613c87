"""The best general-purpose loaders, beside ppdata."""
