"""Work on images and polygons as NumPy arrays. Nothing here knows about operators or configs."""
