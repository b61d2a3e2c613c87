"""The files of labeling tools and of public datasets. Each format has one module."""
