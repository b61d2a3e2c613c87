"""From one step of a plan to one batch of NumPy arrays."""
