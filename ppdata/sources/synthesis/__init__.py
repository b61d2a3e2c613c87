"""Sources that render their images instead of reading them."""
