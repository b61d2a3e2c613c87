"""What connects the loader to Paddle, to PyTorch and to a PaddleOCR checkout."""
