"""What the HTML reports share: their style, escaping and images."""

import html
from base64 import b64encode

import cv2
import numpy as np

from ppdata.base.printable import printable_line

# These are twice the size at which a thumbnail is shown, so that it is sharp on a fine screen.
_MAX_THUMBNAIL_WIDTH = 400
_MAX_THUMBNAIL_HEIGHT = 240
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; color: #1c2430 }
table { border-collapse: collapse; width: 100% }
td { border-top: 1px solid #dde; padding: .3rem .5rem }
td:first-child { width: 200px }
td:last-child, p { overflow-wrap: anywhere }
img { max-width: 200px; max-height: 120px }
.lost { color: #b3261e }
.altered { color: #8a5a00 }
.charts { display: flex; flex-wrap: wrap; gap: 2rem }
figure { margin: 0; flex: 1 1 20rem }
figure div { display: flex; align-items: center; gap: .5rem; font-size: 13px }
figure span { width: 6.5rem; text-align: right; flex: none }
figure i { height: .8rem; background: #3b6fd4 }
"""


def page_start(title: str, more_style: str = "") -> str:
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f"<title>{title}</title><style>{_STYLE}{more_style}</style>"
    )


def escape(text: str) -> str:
    return html.escape(printable_line(text))


def thumbnail(image: np.ndarray, max_width: int = _MAX_THUMBNAIL_WIDTH) -> str:
    """An `img` element that holds the pixels itself."""
    height, width = image.shape[:2]
    scale = min(1, max_width / width, _MAX_THUMBNAIL_HEIGHT / height)
    small_width = max(1, round(width * scale))
    small_height = max(1, round(height * scale))
    small_image = cv2.resize(image, (small_width, small_height), interpolation=cv2.INTER_AREA)
    _, jpeg = cv2.imencode(".jpg", small_image)
    return f'<img alt="" src="data:image/jpeg;base64,{b64encode(jpeg.tobytes()).decode()}">'
