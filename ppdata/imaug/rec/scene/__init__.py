"""The augmentation of ABINet (Fang et al., 2021), and SVTR's and PARSeq's variants of it, for text in photos.

PaddleOCR draws some strengths, and ABINet's kind of warp, once for a whole run. Here they are drawn for each sample.
"""
