"""Effects that make text look printed, scanned or photographed. They work on drawn text and on real images alike."""
