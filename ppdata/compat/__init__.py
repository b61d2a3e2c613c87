"""Running inside a PaddleOCR fork, with the fork's changes kept."""
