"""Workers, shared memory, the position, statistics and signals. The loader here gives NumPy arrays."""
