"""Loops over pixels and polygons that OpenCV lacks, or does slowly."""
