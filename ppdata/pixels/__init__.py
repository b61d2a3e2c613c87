"""Arrays in and arrays out. Nothing here knows about samples or configs."""
