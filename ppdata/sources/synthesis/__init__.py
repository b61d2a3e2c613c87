"""Drawing samples instead of reading them."""
