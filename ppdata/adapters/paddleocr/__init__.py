"""Running inside a PaddleOCR checkout, and keeping that checkout's changes."""
