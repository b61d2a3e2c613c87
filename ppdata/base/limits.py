"""Sizes far above real use. Past them comes a quick refusal, where there would be a hang or no memory left."""

MAX_PIXELS = 150_000_000  # an A1 sheet at 400 dpi has 124 million
MAX_SIDE = 32_000  # OpenCV's warps index with 16 bits
MAX_FILE_BYTES = 1 << 30  # of one image, or one member of a zip
MAX_LINE_BYTES = 16 << 20
MAX_POLYGONS = 10_000  # on a page
MAX_POINTS = 1_000  # of a polygon
MAX_COORDINATE = 1_000_000
MAX_YAML_BYTES = 1 << 20
MAX_YAML_DEPTH = 50
MAX_YAML_NODES = 200_000  # with aliases written out
