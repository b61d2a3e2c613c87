"""Array in, array out. Nothing here knows of samples or configs."""
