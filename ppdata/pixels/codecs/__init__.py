"""Decoders, which turn the bytes of an image file into pixels. `decode.decode_image` is the entry point."""
