"""The largest inputs that ppdata takes.

These limits are far above what real data needs. ppdata refuses larger inputs at once, because they could make it hang
or run out of memory.
"""

MAX_PIXELS = 150_000_000  # in one image; an A1 sheet at 400 dpi has 124 million
MAX_SIDE = 32_000  # in pixels; OpenCV's warps hold a coordinate in 16 bits
MAX_FILE_BYTES = 1 << 30  # 1 GiB, for one image or for one file in a zip archive
MAX_LINE_BYTES = 16 << 20  # 16 MiB, for one line of a label file
MAX_POLYGONS = 10_000  # on one page
MAX_POINTS = 1_000  # in one polygon
MAX_COORDINATE = 1_000_000  # of a point, in pixels
MAX_YAML_BYTES = 1 << 20  # 1 MiB
MAX_YAML_DEPTH = 50  # levels of lists and mappings inside each other
MAX_YAML_NODES = 200_000  # keys and values, with all aliases written out
MAX_JSON_BYTES = 2 << 30  # 2 GiB, for a JSON or XML file that is read whole; parsing takes several times as much memory
MAX_DICTIONARY_BYTES = 64 << 20  # 64 MiB; all of Unicode, with one character on each line, has less than 6 MiB
