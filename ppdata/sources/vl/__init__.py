"""The JSON lines from which PaddleFormers fine-tunes PaddleOCR-VL, and what that model expects in them."""
